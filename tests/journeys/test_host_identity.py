"""A machine stays itself when its name or its clock changes, and when its user logs out."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from oko import hosts, processes
from oko.processes import Process
from oko.settings import Settings
from support.transcripts import Claude

_RENAMED = (
    "import socket; socket.gethostname = lambda: {!r}; import oko_api.cli.main as m; m.main()"
)


def rename(oko, name):
    oko.program = [sys.executable, "-c", _RENAMED.format(name)]


@pytest.fixture
def host_on(tmp_path, monkeypatch):
    """Gives the host that a new command would be, on a machine with this id and name."""

    def host(machine_id, name, home=tmp_path / "oko", **environment):
        monkeypatch.setattr(hosts, "_machine_id", lambda: machine_id)
        monkeypatch.setattr(socket, "gethostname", lambda: name)
        found = Settings.read({"OKO_HOME": str(home), **environment}).host
        return found.removeprefix(f"{os.getuid()}@")

    return host


def test_each_machine_that_shares_or_copies_a_home_keeps_its_own_first_name(host_on, tmp_path):
    assert host_on(b"1", "laptop") == "laptop"
    assert host_on(b"2", "server") == "server"
    copy = shutil.copytree(tmp_path / "oko", tmp_path / "copy")

    assert host_on(b"1", "cafe-17") == host_on(b"1", "cafe-17", copy) == "laptop"
    assert host_on(b"3", "desktop", copy) == "desktop"
    assert host_on(b"1", "cafe-17", OKO_HOST="named") == "named"
    assert (tmp_path / "oko").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(not psutil.LINUX, reason="containers are Linux's")
def test_containers_of_one_image_that_share_a_home_are_two_hosts(host_on, tmp_path, monkeypatch):
    for name in ("worker", "web"):
        (tmp_path / name).touch()
        monkeypatch.setattr(hosts, "_PID_NAMESPACE", tmp_path / name)

        assert host_on(b"the image's", name) == name


def test_a_home_that_cannot_be_written_has_the_current_name(host_on, tmp_path):
    (tmp_path / "file").touch()

    assert host_on(b"1", "laptop", tmp_path / "file" / "oko") == "laptop"


@pytest.mark.slow
def test_a_renamed_machine_reads_nothing_again_even_from_a_restored_backup(standalone):
    oko = standalone()
    Claude().turn("Sort by date").write(oko.user_home)
    rename(oko, "laptop")
    oko("index", "sync")
    # A home from before names were kept has only the rows.
    shutil.rmtree(oko.home / hosts.FOLDER)
    oko("index", "sync")
    before = oko.sql("SELECT host, xmin::text FROM sources")

    rename(oko, "cafe-17")
    oko("index", "sync")

    assert oko.sql("SELECT host, xmin::text FROM sources") == before

    restored = standalone("restored", HOME=oko.user_home)
    rename(restored, "cafe-17")
    restored("restore", oko.json("backup")["file"])
    restored("index", "sync")

    assert restored.sql("SELECT host FROM sources") == [(f"{os.getuid()}@laptop",)]


@pytest.fixture
def child():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as started:
        yield started
        started.kill()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts from boot")
def test_on_linux_a_start_time_is_the_seconds_from_boot(child):
    ticks = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()[19]
    from_boot = int(ticks) / os.sysconf("SC_CLK_TCK")

    assert not Process(child.pid, from_boot).has_ended()
    assert Process(child.pid, from_boot - 60).has_ended()


@pytest.mark.skipif(not Path("/bin/ps").exists(), reason="ps is not installed")
def test_on_macos_a_process_is_known_after_the_clock_is_set(child, monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    created = psutil.Process(child.pid).create_time()
    recorded = Process.of(child.pid)
    processes._started_by_ps.cache_clear()

    monkeypatch.setattr(psutil.Process, "create_time", lambda _: created + 3600)

    assert not recorded.has_ended()
    assert not Process(child.pid, created).has_ended()
    assert Process(child.pid, created - 60).has_ended()
    child.kill()
    child.wait()
    assert recorded.has_ended()


@pytest.mark.skipif(not psutil.LINUX, reason="systemd is Linux's")
def test_postgres_keeps_nothing_that_systemd_deletes_at_logout(standalone):
    oko = standalone()
    oko("tasks", "list")
    postgres = oko.json("services", "status")["postgres"]

    # initdb chose this, here as in any older cluster.
    configuration = Path(postgres["folder"], "postgresql.conf").read_text()
    assert "\ndynamic_shared_memory_type = posix" in configuration
    assert oko.sql("SHOW dynamic_shared_memory_type") == [("mmap",)]
