"""`oko serve`'s API: who gets in, and that it does what the commands do."""

import json
import signal
import stat
import subprocess
import sys

import pytest

from support.command import KEY, workers_of
from support.histories import write_history
from support.transcripts import Claude
from support.web import Served

ADDRESSES = ("/", "/tasks", "/static/oko.css", "/openapi.json", "/metrics", "/nowhere")


def test_only_the_owner_gets_in_and_only_from_its_own_host_and_origin(oko):
    Claude().turn("Private words").write(oko.user_home)
    oko("run", "--no-judge")
    served = Served(oko, "--no-workers", OKO_ALLOWED_HOSTS="oko.example")
    client, bearer = served.client, served.bearer

    def statuses(headers):
        replies = [client.get(address, headers=headers) for address in ADDRESSES]
        replies += [client.post(a, headers=headers) for a in ("/api/messages.list", "/do/run")]
        assert all("default-src 'none'" in r.headers["content-security-policy"] for r in replies)
        return [reply.status_code for reply in replies]

    assert statuses(bearer) == [200, 200, 200, 200, 200, 404, 200, 403]
    assert statuses(bearer | {"Host": "oko.example:8443"}) == statuses(bearer)
    for wrong in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
        assert set(statuses(wrong)) == {401}
    for host in ("evil.example", "127.0.0.1.evil.example", "evil.example@127.0.0.1", "["):
        assert set(statuses(bearer | {"Host": host})) == {403}
    for origin in ("http://evil.example", "http://127.0.0.1:1", "null"):
        assert set(statuses(bearer | {"Origin": origin})) == {403}
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.get("/?token=wrong").status_code == 401
    assert stat.S_IMODE((oko.home / "api-token").stat().st_mode) == 0o600

    signed_in = client.get(f"/tasks?show=all&token={served.token}")

    assert signed_in.headers["location"] == "/tasks?show=all"
    assert "HttpOnly" in signed_in.headers["set-cookie"]
    assert served.token not in signed_in.headers["set-cookie"]
    assert statuses({}) == [200, 200, 200, 200, 200, 404, 401, 403]
    away = client.get(f"{served.origin}//evil.example?token={served.token}")
    assert away.headers["location"] == "/evil.example"
    assert served.token not in served.log.read_text()


@pytest.mark.slow
def test_a_pass_is_polled_and_the_lists_are_those_of_the_commands(oko, model):
    write_history(oko.user_home, 60, messages_a_session=20)
    served = Served(oko, OKO_API_TOKEN="chosen-token")

    work = served.carry_out("run")

    assert (served.token, work["state"], work["refusal"]) == ("chosen-token", "done", None)
    for name in ("messages", "sessions", "defects", "shapes", "reflection", "oneoff"):
        assert served.call(f"{name}.list") == oko.json(name, "list")
    tasks = oko.json("tasks", "list")
    assert served.call("tasks.list")["tasks"] == tasks
    assert served.call("tasks.list", limit=3, offset=2)["tasks"] == tasks[2:5]
    own = served.call("tasks.list", model="model-1", runtime="claude")["tasks"]
    assert own == [task for task in tasks if task["sessionKey"] == "claude:s1"] != []
    since = "2025-03-01T09:00:00Z"
    digest = oko("sessions", "digest", "s0", "--since", since).stdout
    assert served.call("digest", id="s0", since=since) == json.loads(digest)
    assert "oko_queue_pending" in served.get("/metrics").text

    workers = workers_of(served.process)
    served.process.send_signal(signal.SIGTERM)
    assert served.process.wait(30) == 0
    assert workers
    assert not any(worker.is_running() for worker in workers)


def test_every_error_has_one_shape_and_names_its_cause(oko):
    served = Served(oko, "--no-workers")

    def error(operation, status, **given):
        [(key, said)] = served.call(operation, status, **given).items()
        assert (key, [*said]) == ("error", ["code", "message"])
        return said["message"]

    assert "no defect is named 9" in error("defects.show", 404, id="9")
    assert "no model is named gpt" in error("tasks.list", 404, model="gpt")
    assert "since: soon is not an age" in error("tasks.list", 422, since="soon")
    assert "colour" in error("tasks.list", 422, colour="red")
    assert "no running worker" in error("reflection.scan", 409)
    assert "1 MiB" in error("gateway.send", 413, prompt="x" * 2**20)
    assert error("no.such", 404)
    headers = served.bearer | {"Content-Type": "application/json"}
    for body in ("{", "[" * 100_000, '{"id": "\\ud800\\u0000"}', b"\xff"):
        reply = served.client.post("/api/tasks.show", content=body, headers=headers)
        assert reply.status_code in (400, 404, 422)
        assert reply.json()["error"]["message"]
    port = served.origin.rpartition(":")[2]
    assert "another --host or --port" in oko("serve", "--port", port, status=1).stderr


def test_the_provider_is_chosen_without_a_database_and_its_key_never_comes_back(oko, server):
    served = Served(oko, "--no-workers", OKO_DATABASE_URL=f"postgresql:///none?host={oko.folder}")
    choice = {"action": "set", "origin": server.origin, "model": "scripted", "key": KEY}

    answers = [
        served.call("tasks.judge_provider", **choice),
        served.call("tasks.judge_provider", 409, **choice | {"origin": "http://example.com"}),
        served.call("tasks.judge_provider", 422, **choice | {"model": ""}),
        served.call("tasks.judge_provider", 422, **choice | {"action": "show"}),
        served.call("tasks.judge_provider", action="show"),
    ]

    assert answers[0] == answers[-1] == oko.json("model-service", "show")
    assert (answers[0]["origin"], server.calls) == (server.origin, [])
    assert "could not be written" in served.call("tasks.judge_probe", 409)["error"]["message"]
    assert served.call("tasks.list", 503)["error"]["code"] == "unavailable"
    for address in ("/", "/tasks", "/defects", "/sessions", "/fleet", "/model"):
        answers.append(page := served.get(address, 503).text)
        assert "Postgres cannot be reached" in page
        assert 'class="empty"' not in page
    assert server.origin in answers[-1]
    assert KEY not in str(answers) + served.log.read_text()
    assert served.call("tasks.judge_provider", action="unset")["provider"] == "brama"
    assert "already asks Brama" in str(served.call("tasks.judge_provider", 409, action="unset"))


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(oko, model):
    write_history(oko.user_home, 60, messages_a_session=20)
    oko("run")
    served = Served(oko, "--no-workers")

    def fuzz(*selection):
        result = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli"),
                *("run", f"{served.origin}/openapi.json", *selection),
                *("--header", f"Authorization: Bearer {served.token}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "fuzzing", "--mode", "all", "--max-examples", "3", "--seed", "1"),
                *("--suppress-health-check", "all", "--generation-database", "none"),
            ],
            capture_output=True,
            encoding="utf-8",
            cwd=oko.folder,
            env=oko.variables(),
        )
        assert result.returncode == 0, result.stdout[-6000:] + served.log.read_text()[-3000:]

    # Last and alone, so that no other operation reaches an origin that it made up.
    # Listing models is left out altogether, since it would ask a real provider.
    fuzz("--exclude-operation-id-regex", r"^tasks\.judge_(provider|models)$")
    fuzz("--include-operation-id", "tasks.judge_provider")
