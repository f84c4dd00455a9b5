"""This host's name in the store, which stays the same when the machine's own name changes."""

import ctypes
import hashlib
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from oko.files import private_folder, write_private

FOLDER = "hosts"

_MACHINE_ID = Path("/etc/machine-id")
_PID_NAMESPACE = Path("/proc/self/ns/pid")
_ROOT_PID_NAMESPACE = 0xEFFFFFFC  # Linux's PROC_PID_INIT_INO


def host_name(home: Path) -> str:
    """Returns `uid@hostname` as it was when this user first used this home on this machine.

    Each machine has a file of its own, so a shared or copied home does not make two hosts one.
    """
    path = home / FOLDER / _machine_key()
    with suppress(OSError, UnicodeError):
        if kept := path.read_text("utf-8").strip():
            return kept
    name = f"{os.getuid()}@{socket.gethostname()}"
    with suppress(OSError):  # a read-only or full home still has today's name
        private_folder(home)
        write_private(path, f"{name}\n")
    return name


def _machine_key() -> str:
    """Hashed, since systemd asks that its machine id not be stored as it is."""
    identity = b"oko %d %b %b" % (os.getuid(), _machine_id(), _container_id())
    return hashlib.sha256(identity).hexdigest()[:16]


def _machine_id() -> bytes:
    """Returns the system's lasting id for this machine, or nothing if it has none."""
    if sys.platform == "darwin":
        uuid, timeout = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(5, 0)
        ctypes.CDLL(None).gethostuuid(uuid, timeout)
        return uuid.raw
    with suppress(OSError):
        return _MACHINE_ID.read_bytes().strip()
    return b""


def _container_id() -> bytes:
    """Tells apart containers, which can share a machine id but not their process ids.

    A namespace's number is reused, so the start time of its first process goes with it.
    """
    with suppress(OSError):
        if (namespace := _PID_NAMESPACE.stat().st_ino) != _ROOT_PID_NAMESPACE:
            started = Path("/proc/1/stat").read_bytes().rpartition(b")")[2].split()[19]
            return b"%d %b" % (namespace, started)
    return b""
