"""Where Postgres and Redis are: at the operator's URLs, or on Oko's own private sockets."""

import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from oko.files import private_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko_workers.services.daemon import Daemon
from oko_workers.services.postgres import Postgres
from oko_workers.services.valkey import Valkey

# A socket's whole path must fit in 104 bytes on macOS, and Postgres reads commas and quotes in it.
_PLAIN_SHORT_PATH = re.compile(r"[\w ./@+-]{1,80}", re.ASCII)
_WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class ServiceStatus:
    embedded: bool
    running: bool | None
    """None for an outside service, which Oko does not manage."""
    pid: int | None = None
    url: str | None = None
    folder: Path | None = None
    log: Path | None = None


class Services:
    def __init__(self, settings: Settings) -> None:
        self._root = settings.home / "services"
        self._link = self._root / "sockets"
        self._home = settings.home
        self._daemons: dict[str, tuple[Daemon, str | None]] = {
            "postgres": (Postgres(settings), settings.database_url),
            "redis": (Valkey(settings), settings.redis_url),
        }

    def url(self, name: str) -> str:
        """Returns the service's URL, first starting it if it is Oko's own and is not running."""
        daemon, outside = self._daemons[name]
        if outside:
            return outside
        sockets = self._sockets()
        if not (sockets and daemon.process() and daemon.is_ready(sockets)):
            with self._locked():
                sockets = self._sockets() or self._make_sockets()
                daemon.ensure(sockets)
        return daemon.url(sockets)

    def were_stopped(self) -> bool:
        """Whether `oko services stop` has ended services that this process was using."""
        uses_own = not all(outside for _, outside in self._daemons.values())
        return uses_own and not self._link.is_symlink()

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Restarts any of Oko's own services that dies before the block ends."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_WATCH_SECONDS):
                with suppress(Refusal, OSError):  # whoever needs the service reports its absence
                    self._restart_dead()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _restart_dead(self) -> None:
        for daemon, outside in self._daemons.values():
            if not outside and not daemon.process():
                with self._locked():
                    if sockets := self._sockets():
                        daemon.ensure(sockets)

    def status(self, name: str) -> ServiceStatus:
        daemon, outside = self._daemons[name]
        if outside:
            return ServiceStatus(embedded=False, running=None)
        process, sockets = daemon.process(), self._sockets()
        return ServiceStatus(
            embedded=True,
            running=process is not None,
            pid=process.pid if process else None,
            url=daemon.url(sockets) if process and sockets else None,
            folder=daemon.folder,
            log=daemon.log,
        )

    def stop(self) -> None:
        if self._root.exists():
            with self.held_stopped():
                pass

    @contextmanager
    def held_stopped(self) -> Iterator[None]:
        """Stops Oko's own services, and lets no command start them until the block ends."""
        with self._locked():
            sockets = self._sockets()
            self._link.unlink(missing_ok=True)
            for daemon, _ in self._daemons.values():
                daemon.stop()
            if sockets:
                shutil.rmtree(sockets, ignore_errors=True)
            yield

    @contextmanager
    def _locked(self) -> Iterator[None]:
        private_folder(self._home)
        with FileLock(private_folder(self._root) / "lock"):
            yield

    def _sockets(self) -> Path | None:
        """Returns this home's socket folder, if it exists and is still private.

        The servers trust whoever reaches their sockets, and after a reboot another user can have
        made a folder of the same name in /tmp.
        """
        try:
            folder = self._link.readlink()
            status = folder.lstat()
        except OSError:
            return None
        is_private = stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077
        # A copy of a home links to the original's sockets.
        is_this_homes = folder.name.startswith(self._socket_prefix())
        return folder if is_private and is_this_homes and status.st_uid == os.geteuid() else None

    def _make_sockets(self) -> Path:
        fits = _PLAIN_SHORT_PATH.fullmatch(str(self._root / self._socket_prefix()) + "x" * 8)
        folder = Path(
            tempfile.mkdtemp(prefix=self._socket_prefix(), dir=self._root if fits else "/tmp")
        )
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(folder)
        return folder

    def _socket_prefix(self) -> str:
        return f"oko-{self._root.stat().st_ino:x}-"
