"""A client for the chosen service, with the embedded judge running if that is the one."""

from collections.abc import Iterator
from contextlib import contextmanager

from oko.model.brama import BramaClient
from oko.model.compatible import CompatibleClient
from oko.model.exchange import Call, ModelClient, Reply, Request
from oko.model.services import Brama, Embedded, Service
from oko.settings import Settings
from oko_workers.judge.server import JudgeServer

# A full window takes minutes to read on two cores.
_EMBEDDED_REPLY_SECONDS = 1800


def client_for(settings: Settings, service: Service) -> ModelClient:
    if isinstance(service, Embedded):
        return _EmbeddedClient(settings, service)
    if isinstance(service, Brama):
        return BramaClient(service, settings.limits.reply_seconds)
    return CompatibleClient(service, settings.limits.reply_seconds)


class _EmbeddedClient:
    """Finds the server anew for each call, so that one which died is started again."""

    def __init__(self, settings: Settings, service: Embedded) -> None:
        self._server, self._service = JudgeServer(settings), service
        self._seconds = max(settings.limits.reply_seconds, _EMBEDDED_REPLY_SECONDS)
        self.calls: list[Call] = []

    def ask(self, request: Request) -> Reply:
        with self._client() as client:
            return client.ask(request)

    def probe(self) -> None:
        with self._client() as client:
            client.probe()

    @contextmanager
    def _client(self) -> Iterator[CompatibleClient]:
        with self._server.serving(self._service) as endpoint:
            client = CompatibleClient(endpoint, self._seconds)
            try:
                yield client
            finally:
                self.calls += client.calls
