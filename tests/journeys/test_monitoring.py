"""`oko status`, the metrics, `oko doctor` and the service units."""

import json
import plistlib
import re
import socket

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.command import INSTALLED, KEY, PROJECT, wait_for
from support.model_server import Http
from support.transcripts import Claude

pytestmark = pytest.mark.processes


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_status_and_metrics_follow_a_pass(oko, model):
    Claude().turns(20).write(oko.user_home)
    oko("reflection", "scan")
    port = free_port()
    oko.start_workers(1, "--metrics-port", port)
    model.hold_after(5)
    oko("tasks", "read", "--detach")
    wait_for(lambda: oko.json("status")["coverage"]["reading"]["judged"] == 5)

    watch = oko.start("status", "--watch", "--json")
    judge = json.loads(watch.stdout.readline())["queues"]["judge"]
    scraped = samples(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text)

    assert judge["pending"] + judge["running"] == 35
    assert abs(judge["secondsLeft"] - 35 / judge["perMinute"] * 60) <= 1
    assert scraped["oko_subjects_pending", "reading"] == 15
    assert scraped["oko_model_calls_total", "reading"] == 5
    assert scraped["oko_workers", "judge"] == scraped[("oko_store_up",)] == 1
    model.release()
    wait_for(lambda: json.loads(watch.stdout.readline())["coverage"]["reading"]["judged"] == 20)
    watch.terminate()
    assert watch.wait() == 0


def test_the_documented_alerts_name_real_metrics(oko, model):
    oko("tasks", "judge", "--probe")
    named = set(re.findall(r"\boko_[a-z_]+", (PROJECT / "docs" / "operations.md").read_text()))

    assert named
    assert named <= set(re.findall(r"# TYPE (\w+)", oko("metrics").stdout))
    unreachable = oko("metrics", OKO_DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/none")
    assert samples(unreachable.stdout) == {("oko_store_up",): 0}


def test_the_doctor_names_each_fault_and_its_mend(oko, server):
    def checks(status, **environment):
        return {c["name"]: c for c in oko.json("doctor", status=status, **environment)["checks"]}

    first = checks(1)
    assert "oko setup" in first["model"]["mend"]
    assert first["sources"]["state"] == "warning"

    Claude().turn("Sort by date").write(oko.user_home)
    oko.choose(server)
    server.script = lambda call: Http(200, {"data": []})
    assert {check["state"] for check in checks(0).values()} == {"ok"}
    assert {call.path for call in server.calls} == {"/v1/models"}

    server.script = lambda call: Http(401, KEY)
    nowhere = f"127.0.0.1:{free_port()}"
    broken = checks(
        1, OKO_DATABASE_URL=f"postgresql://{nowhere}/x", OKO_REDIS_URL=f"redis://{nowhere}"
    )
    assert "OKO_DATABASE_URL" in broken["postgres"]["mend"]
    assert "OKO_REDIS_URL" in broken["redis"]["mend"]
    assert "HTTP 401" in broken["model"]["detail"]
    assert broken["workers"]["state"] == "skipped"
    assert KEY not in str(broken)


def test_a_unit_runs_this_command_in_this_home_and_holds_no_secret(oko):
    environment = {"OKO_HOME": '/srv/my "oko" 100%', "BRAMA_TOKEN": KEY}
    passed_on = {"OKO_BRAMA_CHAT_ALIAS": "any", "https_proxy": "http://127.0.0.1:3128"}
    environment |= passed_on | {"HTTPS_PROXY": f"http://me:{KEY}@127.0.0.1:3128"}

    systemd = oko("services", "unit", "--kind", "systemd", **environment).stdout
    launchd = oko("services", "unit", "--kind", "launchd", **environment).stdout

    assert f'ExecStart="{INSTALLED}" workers run' in systemd
    assert 'Environment="OKO_HOME=/srv/my \\"oko\\" 100%%"' in systemd
    job = plistlib.loads(launchd.encode())
    assert job["ProgramArguments"] == [str(INSTALLED), "workers", "run"]
    assert job["EnvironmentVariables"]["OKO_HOME"] == environment["OKO_HOME"]
    assert job["EnvironmentVariables"].items() >= passed_on.items()
    assert not re.search(f"{KEY}|postgresql:", systemd + launchd)
