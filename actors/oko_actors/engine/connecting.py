"""Opening a process's connections to Postgres and Redis."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import redis
from dramatiq.brokers.redis import RedisBroker

from oko.refusals import Refusal
from oko.settings import Settings, advice_for_unreachable
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Stage
from oko_store.database import Database, connect
from oko_store.migrate import migrate


@contextmanager
def open_backend(
    settings: Settings,
    stages: Mapping[str, Stage],
    database_url: str,
    redis_url: str,
    connections: int = 2,
) -> Iterator[Backend]:
    with connect(database_url) as connection:
        namespace = f"oko:{migrate(connection)}"
    with connect_redis(redis_url) as client, Database(database_url, connections) as database:
        # Retries and time limits are kept in Postgres, so the default middleware is left out.
        broker = RedisBroker(client=client, namespace=namespace, middleware=[])  # type: ignore[no-untyped-call]
        yield Backend(settings, stages, database, client, broker)


def connect_redis(url: str) -> redis.Redis:
    try:
        # The default pool raises once 100 threads want a connection; this one makes them wait.
        pool = redis.BlockingConnectionPool.from_url(
            url, max_connections=16, socket_timeout=10, socket_connect_timeout=5
        )
        client = redis.Redis(connection_pool=pool)
        client.ping()
    except (ValueError, TypeError):
        raise Refusal("OKO_REDIS_URL is not a Redis URL such as redis://host:6379/0") from None
    except redis.RedisError as error:
        raise Refusal(
            f"Redis cannot be reached: {str(error).rstrip('.')}; "
            + advice_for_unreachable("OKO_REDIS_URL", url)
        ) from None
    return client
