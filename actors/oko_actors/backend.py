"""One process's hold on Postgres and Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import redis

from oko.settings import Settings
from oko_actors.broker import JobBroker, connect_redis
from oko_store.database import Database, connect
from oko_store.migrate import migrate


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    redis: redis.Redis
    broker: JobBroker

    def key(self, name: str) -> str:
        return f"{self.broker.namespace}:oko:{name}"


@contextmanager
def open_backend(
    settings: Settings, database_url: str, redis_url: str, connections: int = 2
) -> Iterator[Backend]:
    with connect(database_url) as connection:
        namespace = f"oko:{migrate(connection)}"
    with connect_redis(redis_url) as client, Database(database_url, connections) as database:
        yield Backend(settings, database, client, JobBroker(client, namespace))
