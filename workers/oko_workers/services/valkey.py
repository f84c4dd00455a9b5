"""The private Valkey. It keeps nothing on disk, since all that it holds can be rebuilt."""

import signal
import socket
from pathlib import Path
from urllib.parse import quote

from oko.files import private_folder
from oko.programs.cache import installed
from oko_workers.services.daemon import OFFLINE_ADVICE, Daemon


class Valkey(Daemon):
    name = "valkey"
    stop_signal = signal.SIGTERM
    pid_file_name = "valkey.pid"
    socket_name = "valkey.sock"

    def url(self, sockets: Path) -> str:
        return f"unix://{quote(str(sockets / self.socket_name))}"

    def is_ready(self, sockets: Path) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(2)
            try:
                probe.connect(str(sockets / self.socket_name))
                probe.sendall(b"PING\r\n")
                return probe.recv(16) == b"+PONG\r\n"
            except OSError:
                return False

    def start(self, sockets: Path) -> None:
        server = self.configured_program("valkey-server", "redis-server") or (
            installed(self.settings, "valkey", ["valkey-server"], offline=OFFLINE_ADVICE)
            / "valkey-server"
        )
        private_folder(self.folder)
        options = {
            "port": "0",
            "unixsocket": str(sockets / self.socket_name),
            "unixsocketperm": "700",
            "pidfile": self.pid_file_name,
            "save": "",
            "loglevel": "warning",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        if not self.launch([str(server), *words], sockets, {"LC_ALL": "C"}):
            raise self.failure()
