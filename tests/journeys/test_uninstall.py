"""Leaving. Every command here has a cache of its own, since the suite's is shared."""

import shutil
import subprocess

import psutil
import pytest

from journeys.test_connect import MINE, STAND_IN
from oko import footprint
from oko.settings import Settings
from oko_api.operations.fleet import uninstall
from oko_workers import running
from support.command import CACHE, has_ended, wait_for, workers_of
from support.transcripts import Claude
from upgrade.test_upgrade import RELEASES

RULE, NOTES = "Ask before you delete a branch.", "# Mine\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o700)
    return path


def with_own_cache(oko):
    cache, programs = oko.folder / "cache", oko.folder / "bin"
    for name in ("valkey.lock", "valkey/.installed"):
        write(cache / "programs" / name, "")
    programs.mkdir()
    for name in ("postgres", "valkey-server"):
        (programs / name).symlink_to(max(CACHE.glob(f"programs/*/bin/{name}")))
    oko.environment |= {"OKO_CACHE_DIR": cache, "OKO_SERVICES_BIN": programs}
    oko.environment["PATH"] += f":{programs}"
    return oko


@pytest.fixture
def oko(oko):
    return with_own_cache(oko)


@pytest.fixture
def own(standalone):
    return with_own_cache(standalone())


def add_rule(oko):
    file = write(oko.user_home / ".claude" / "CLAUDE.md", NOTES)
    oko("lessons", "add", "--text", RULE, "--everywhere")
    for approval in oko.json("approvals", "list"):
        oko("approvals", "approve", approval["id"])
    assert RULE in file.read_text()
    return file


def test_it_asks_first_and_leaves_the_rules_and_an_outside_store(oko):
    file, cache = add_rule(oko), oko.folder / "cache"

    assert RULE in oko("uninstall", "--dry-run").stdout
    assert "agree with --yes" in oko("uninstall", status=1).stderr
    oko.on_terminal("uninstall", typed="y\nn\n", status=1)
    assert cache.exists()
    assert "uninstall" in oko("uninstall", "--yes").stdout.splitlines()[-1]

    assert (cache.exists(), oko.home.exists(), RULE in file.read_text()) == (False, False, True)
    assert oko.sql("SELECT state FROM lessons") == [("applied",)]


@pytest.mark.slow
def test_everything_goes_and_the_backup_brings_it_back(own):
    own.is_warm = False  # a forked command has another's command line
    transcript = Claude("s-1").turn("Add the header").write(own.user_home)
    own("run", "--no-judge")
    rules, config = add_rule(own), write(own.user_home / ".codex/config.toml", MINE)
    write(own.folder / "bin/codex", STAND_IN)
    write(own.folder / "bin/systemctl", '#!/bin/sh\necho "$@" >> "$HOME/told"\n')
    own("connect", "codex", "--yes")
    unit = write(own.user_home / ".config/systemd/user/oko.service", own("services", "unit").stdout)
    fleet = own.start_workers()
    started = [psutil.Process(each["pid"]) for each in own.json("services", "status").values()]
    started += [psutil.Process(fleet.pid), *workers_of(fleet)]

    inside = own.home / "services/postgres/saved.zip"
    assert "would be removed" in own("uninstall", "--yes", "--backup", inside, status=1).stderr
    assert not any(map(has_ended, started))
    own.on_terminal("uninstall", typed="\ny\ny\n")

    assert all(map(has_ended, started))
    assert [*own.home.rglob("*")] == []
    assert not any(path.exists() for path in (own.home, own.folder / "cache", unit))
    assert "disable --now -- oko.service" in (own.user_home / "told").read_text()
    assert (rules.read_text(), config.read_text(), transcript.exists()) == (NOTES, MINE, True)
    assert "nothing installed" in own("uninstall").stdout
    assert not own.home.exists()
    own("restore", *own.user_home.glob("oko-*.zip"))
    assert own.texts() == ["Add the header"]


@pytest.mark.slow
@pytest.mark.parametrize("dies", [False, True])
def test_services_that_a_command_starts_during_the_removal_go_too(own, monkeypatch, dies):
    own("status")
    settings, remove, started = Settings.read(own.variables()), footprint.remove, []

    def remove_after_a_command(folder, paths):
        if not started:
            own("status")
            started.append(psutil.Process(own.json("services", "status")["postgres"]["pid"]))
        remove(folder, paths)
        if dies and folder == settings.home:  # as Postgres can, once its files are gone
            running.stop(running.servers_of(settings))

    found = uninstall.find_installation(settings, keep_cache=True)
    monkeypatch.setattr(footprint, "remove", remove_after_a_command)

    assert uninstall.uninstall(settings, found, None, remove_rules=False).removed
    assert (has_ended(*started), own.home.exists()) == (True, False)


@pytest.mark.slow
def test_the_server_of_the_demos_home_is_stopped(own):
    own.is_warm = False
    own("status")
    (own.home / "demo-home/sessions/claude").mkdir(parents=True)
    server = own.start("serve", "--port", 0, "--no-workers", OKO_HOME=own.home / "demo-home")
    server.stdout.readline()

    own("uninstall", "--yes", "--no-backup")

    assert (server.poll(), own.home.exists()) == (0, False)


@pytest.mark.slow
def test_a_store_that_no_longer_starts_can_be_removed_without_a_backup(own):
    own("restore", RELEASES[0] / "backup.zip")
    own("services", "stop")
    (own.home / "services/postgres/global/pg_control").unlink()

    assert "the backup failed" in own("uninstall", "--yes", status=1).stderr
    assert (own.home / "services/postgres").exists()
    own("uninstall", "--yes", "--no-backup")
    assert not own.home.exists()


@pytest.mark.slow
def test_the_cache_stays_while_another_home_runs_from_it(own):
    program = own.folder / "cache/programs/valkey/sleep"
    shutil.copy("/bin/sleep", program)
    with subprocess.Popen([program, "60"]) as other:
        wait_for(lambda: psutil.Process(other.pid).exe() == str(program))
        kept = own.json("uninstall", "--yes")["found"]["kept"]
        other.kill()

    assert program.exists()
    assert "another home uses" in kept[-1]
