"""What a person is told on a full disk, on Ctrl-C, when Postgres restarts, and of a long key."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from oko.refusals import Unavailable
from oko_api.failures import expected_cause
from oko_store.database import connect
from support.command import INSTALLED, Oko, wait_for
from support.model_server import Http
from support.transcripts import Claude


@pytest.fixture
def small_disk(standalone):
    """Gives a command whose home is on a small disk of its own, and a function that fills it."""
    oko = standalone()
    oko.home.mkdir()
    nsenter = shutil.which("nsenter")
    if not (nsenter and shutil.which("unshare")):
        pytest.skip("unshare and nsenter are not installed")
    script = 'mount -t tmpfs -o size=120m,mode=700 tmpfs "$0" && echo mounted && read line'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, oko.home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a disk in a namespace")
        enter = [nsenter, f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        oko.program = [*enter, INSTALLED]

        def fill():
            filler = Path(f"/proc/{holder.pid}/root{oko.home}/filler")
            with suppress(OSError), filler.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
            return filler

        yield oko, fill
        oko("services", "stop")


def test_a_full_disk_is_named_by_the_doctor_and_by_each_failure(small_disk, server):
    oko, fill = small_disk
    Claude().turn("Sort by date").write(oko.user_home)
    oko.choose(server)
    server.script = lambda call: Http(200, {"data": []})
    oko("doctor")

    fill()

    checks = {check["name"]: check for check in oko.json("doctor", status=1)["checks"]}
    assert checks["disk"]["state"] == "failed"
    assert "make room" in checks["disk"]["mend"]
    declare = ("model-service", "set", "--origin", server.origin, "--model", "other")
    for command in (("index", "sync"), declare, ("backup", oko.home / "oko.zip")):
        said = oko(*command, stdin="key", status=1).stderr
        assert "make room" in said
        assert "OKO_DATABASE_URL" not in said

    oko("services", "stop")
    filler = fill()
    assert "postgres did not start: the disk of" in oko("tasks", "list", status=1).stderr

    filler.unlink()
    oko("index", "sync")
    assert oko.texts() == ["Sort by date"]


def test_only_a_url_that_was_set_is_blamed(tmp_path, monkeypatch):
    def advice():
        with pytest.raises(Unavailable) as raised:
            connect(url)
        return expected_cause(raised.value).rpartition("; ")[2]

    url = f"postgresql:///none?host={tmp_path}"
    monkeypatch.delenv("OKO_DATABASE_URL", raising=False)
    assert advice().startswith("run `oko services stop`")
    monkeypatch.setenv("OKO_DATABASE_URL", url)
    assert advice().startswith("check OKO_DATABASE_URL")


def held_pass(oko, model):
    Claude().turn("Sort by date").turn("Wrong order").write(oko.user_home)
    oko("index", "sync")
    model.hold_after(0)
    command = oko.start("tasks", "read", "--json")
    wait_for(lambda: model.calls)
    return command


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interruption_says_what_stopped_what_is_kept_and_how_to_go_on(oko, model, number):
    command = held_pass(oko, model)

    command.send_signal(number)

    assert command.communicate(timeout=60)[1] == (
        "oko: `oko tasks read` was interrupted; pass-2 is cancelled, and its stored answers are "
        "kept; run it again to go on\n"
    )
    assert command.returncode == 1


def test_leaving_a_prompt_names_the_command(tmp_path):
    arguments = ("model-service", "set", "--origin", "https://models.example", "--model", "large")
    oko = Oko(tmp_path)
    # What getpass does on Ctrl-C.
    script = (
        "import getpass, signal; getpass.getpass = lambda *_, **__: signal.raise_signal(2)\n"
        "import oko_api.cli.main as m; m.main()"
    )
    oko.program = [sys.executable, "-c", script]

    shown = oko.on_terminal(*arguments, typed="", status=1)

    assert "`oko model-service set` stopped at its prompt, and did nothing further" in shown
    assert not oko.home.exists()


def test_a_command_that_outlives_its_connections_prints_nothing_of_them(oko, model):
    command = held_pass(oko, model)

    oko.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    model.release()

    printed, complaints = command.communicate(timeout=60)
    assert (command.returncode, complaints) == (0, "")
    assert json.loads(printed)["refusal"] is None
    assert "psycopg" not in (oko.home / "logs" / "workers.log").read_text()


def test_a_connection_lost_for_good_is_said_in_plain_words(oko):
    with oko.database() as connection, pytest.raises(psycopg.OperationalError) as raised:
        connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    said = expected_cause(raised.value)

    assert said.startswith("the connection to Postgres was lost: ")
    assert "run the command again" in said


def test_a_key_is_kept_whole_or_refused(tmp_path):
    oko, longest = Oko(tmp_path), "k" * 16_384
    arguments = ("model-service", "set", "--origin", "https://models.example", "--model", "large")

    oko(*arguments, stdin=f"{longest}\n")
    refused = oko(*arguments, stdin=f"x{longest}", status=1)

    assert "longer than 16,384 bytes" in refused.stderr
    assert json.loads((oko.home / "judge-provider.json").read_text())["key"] == longest
