"""Oko's own Postgres and Valkey."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.command import CACHE, has_ended, wait_for
from support.transcripts import Claude

pytestmark = pytest.mark.processes


def processes(oko):
    return [psutil.Process(service["pid"]) for service in oko.json("services", "status").values()]


def running(oko):
    return [service["running"] for service in oko.json("services", "status").values()]


def index_one(oko, **environment):
    Claude().turn("Keep me").write(oko.user_home)
    oko("run", "--no-judge", **environment)


@pytest.mark.parametrize("name", ["a home, with 'spaces' & é", "long" * 50 + "/" + "deep" * 40])
@pytest.mark.slow
def test_they_start_on_first_use_and_keep_their_data_when_stopped(standalone, name):
    oko = standalone(name)
    assert running(oko) == [False, False]

    index_one(oko)

    assert running(oko) == [True, True]
    assert [process.net_connections("inet") for process in processes(oko)] == [[], []]
    for folder in (oko.home, oko.home / "services" / "sockets"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    oko("services", "stop")
    assert running(oko) == [False, False]
    assert oko.texts() == ["Keep me"]


@pytest.mark.slow
def test_they_come_back_after_a_reboot_that_reused_their_ids(standalone):
    oko = standalone()
    index_one(oko)
    killed = [each for process in processes(oko) for each in (*process.children(), process)]
    for process in reversed(killed):
        process.kill()
    wait_for(lambda: all(map(has_ended, killed)))
    shutil.rmtree((oko.home / "services" / "sockets").resolve())

    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        for pid_file in (oko.home / "services").glob("[pv]*/*.pid"):
            lines = pid_file.read_text().splitlines()
            pid_file.write_text("\n".join([str(bystander.pid), *lines[1:]]) + "\n")

        oko("run", "--no-judge")

        assert bystander.poll() is None
        bystander.kill()
    assert oko.texts() == ["Keep me"]


@pytest.mark.slow
def test_a_pass_outlives_the_killing_of_both(standalone, server):
    oko = standalone()
    Claude().turns(12).write(oko.user_home)
    oko.choose(server)
    server.hold_after(3)
    command = oko.start("run")
    wait_for(lambda: len(server.calls) > 4)

    for process in processes(oko):
        process.kill()
    server.release()

    assert command.wait(90) == 0, command.communicate()
    # A reading, a reflection and a verdict for each message, and the session's review.
    assert oko.sql("SELECT count(*), count(DISTINCT subject_id) FROM judgments") == [(37, 37)]


@pytest.mark.slow
def test_first_commands_that_start_together_share_one_of_each(standalone):
    oko = standalone()
    Claude().turn("Keep me").write(oko.user_home)

    commands = [oko.start("run", "--no-judge") for _ in range(3)]

    assert [(command.communicate()[1], command.returncode) for command in commands] == [("", 0)] * 3
    assert oko.texts() == ["Keep me"]


def test_a_folder_of_existing_programs_needs_no_download(standalone, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    oko = standalone(OKO_SERVICES_BIN=programs, OKO_CACHE_DIR=tmp_path / "cache")
    assert "has no postgres" in oko("status", status=1).stderr
    for name in ("postgres", "initdb", "valkey-server"):
        (programs / name).symlink_to(next(CACHE.glob(f"programs/*/bin/{name}")))

    index_one(oko)

    assert oko.texts() == ["Keep me"]
    assert not (tmp_path / "cache").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="Postgres needs another identity only under root")
def test_root_opens_no_folder_and_creates_no_user(standalone):
    oko = standalone()
    oko.folder.chmod(0o700)
    users = Path("/etc/passwd").read_bytes()

    index_one(oko)

    assert stat.S_IMODE(oko.folder.stat().st_mode) == 0o700
    assert Path("/etc/passwd").read_bytes() == users


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("OKO_DATABASE_URL", "postgresql://me:hunter2@/db?host=/absent", "cannot be reached"),
        ("OKO_DATABASE_URL", "hunter2", "is not a Postgres URL"),
        ("OKO_REDIS_URL", "unix://:hunter2@/absent/redis.sock", "cannot be reached"),
        ("OKO_REDIS_URL", "hunter2", "is not a Redis URL"),
    ],
)
def test_a_bad_outside_address_is_refused_without_its_password(oko, variable, value, cause):
    refusal = oko("run", status=1, **{variable: value}).stderr

    assert cause in refusal
    assert variable in refusal
    assert "hunter2" not in refusal


def test_a_cache_path_too_long_for_conda_is_refused_with_the_way_out(standalone, tmp_path):
    oko = standalone(OKO_CACHE_DIR=tmp_path / ("long" * 60))

    assert "set OKO_CACHE_DIR to a shorter one" in oko("status", status=1).stderr
