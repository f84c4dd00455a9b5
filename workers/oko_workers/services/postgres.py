"""The private Postgres. It may hold the only copy of old transcripts, so it is never upgraded."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

from oko.files import private_folder
from oko.programs.cache import installed
from oko.refusals import Refusal
from oko.text import one_line
from oko_workers.services.daemon import OFFLINE_ADVICE, Daemon
from oko_workers.services.postgres_user import PostgresUser, postgres_user

NEW_CLUSTER_VERSION = 18

_PORT = 5432  # only a part of the socket's name
_LAUNCHES = 10
_OPTIONS = {
    "listen_addresses": "",
    "port": _PORT,
    "max_connections": 200,
    "max_wal_size": "512MB",
    # systemd deletes a user's POSIX shared memory at logout, which this server outlives.
    "dynamic_shared_memory_type": "mmap",
    # An error's statement and context can hold transcript text.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


class Postgres(Daemon):
    name = "postgres"
    stop_signal = signal.SIGINT
    pid_file_name = "postmaster.pid"
    socket_name = f".s.PGSQL.{_PORT}"

    def url(self, sockets: Path) -> str:
        return f"postgresql://oko@/postgres?host={quote(str(sockets))}&port={_PORT}"

    def is_ready(self, sockets: Path) -> bool:
        try:
            lines = (self.folder / self.pid_file_name).read_bytes().splitlines()
        except FileNotFoundError:
            return False
        return (
            len(lines) > 7
            and lines[7].strip() == b"ready"
            and (sockets / self.socket_name).exists()
        )

    def version(self) -> int | None:
        """Returns the major version that wrote the data folder, or None if there is none."""
        try:
            return int((self.folder / "PG_VERSION").read_text("ascii"))
        except FileNotFoundError:
            return None

    def start(self, sockets: Path) -> None:
        user, server = postgres_user(), self._server()
        if self.version() is None:
            self._create_cluster(user, server)
        _set_owner(self.folder, user)
        options = _OPTIONS | {"unix_socket_directories": sockets}
        if self.settings.services_bin is None:
            options["default_toast_compression"] = "lz4"
        command = [*user.wrapper, str(server), "-D", str(self.folder)]
        command += [f"--{name}={value}" for name, value in options.items()]
        for _ in range(_LAUNCHES):
            # Postgres would trust the ids in these, which may be another program's by now. It
            # still refuses to start while a killed server's children hold its shared memory.
            (self.folder / self.pid_file_name).unlink(missing_ok=True)
            (sockets / f"{self.socket_name}.lock").unlink(missing_ok=True)
            if self.launch(command, sockets, self.environment()):
                return
            if "still in use" not in str(self.failure()):
                break
            time.sleep(1)
        raise self.failure()

    def program(self, name: str) -> Path:
        return self._server().with_name(name)

    def _server(self) -> Path:
        """Returns the `postgres` program of the data folder's version, installing it if need be."""
        wanted, given = self.version(), self.configured_program("postgres")
        if given is None:
            major = wanted or NEW_CLUSTER_VERSION
            specs = [f"postgresql={major}"]
            return (
                installed(self.settings, f"postgresql-{major}", specs, offline=OFFLINE_ADVICE)
                / "postgres"
            )
        if wanted not in (None, _major_of(given)):
            raise Refusal(
                f"{self.folder} was written by Postgres {wanted}, and {given} is Postgres "
                f"{_major_of(given)}; point OKO_SERVICES_BIN at version {wanted}, or unset it"
            )
        return given.resolve()

    def _create_cluster(self, user: PostgresUser, server: Path) -> None:
        """Runs initdb in another folder and renames it, so that a kill leaves no half cluster."""
        if self.folder.exists() and any(self.folder.iterdir()):
            raise Refusal(
                f"{self.folder} has lost its PG_VERSION file; restore it, or move it away"
            )
        draft = self.folder.with_name(f"postgres.new.{os.getpid()}")
        for abandoned in self.folder.parent.glob("postgres.new.*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        _set_owner(private_folder(draft), user)
        # Search folds case beyond ASCII, and from 17 on that needs no locale of the system's.
        locale = ["--locale=C.UTF-8"]
        if _major_of(server) >= 17:
            locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        options = ["--username=oko", "--auth=trust", "--encoding=UTF8", *locale]
        result = subprocess.run(
            [*user.wrapper, server.with_name("initdb"), "-D", draft, *options],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=draft.parent,
            env=self.environment(),
            check=False,
        )
        if result.returncode:
            cause = one_line(result.stderr.decode(errors="replace"), 400)
            raise Refusal(f"Postgres could not create {self.folder}: {cause}")
        draft.rename(self.folder)

    def environment(self) -> dict[str, str]:
        """Returns the environment for Postgres's programs, without the user's `PG*` or keys."""
        kept = ("PATH", "LD_LIBRARY_PATH")
        return {k: v for k, v in self.settings.environment.items() if k in kept} | {
            "LC_ALL": "C",
            "TZ": "GMT0",
        }


def _major_of(server: Path) -> int:
    printed = subprocess.run([server, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"\(PostgreSQL\) (\d+)", printed.stdout)
    if version is None:
        raise Refusal(f"{server} does not run as Postgres: {one_line(printed.stderr, 300)}")
    return int(version[1])


def _set_owner(folder: Path, user: PostgresUser) -> None:
    if user.owner not in (None, folder.stat().st_uid):
        assert user.owner is not None
        for path in (*folder.rglob("*"), folder):
            os.chown(path, user.owner, user.owner, follow_symlinks=False)
