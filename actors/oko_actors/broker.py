"""Dramatiq on Redis. A message holds only a job's id, so losing or doubling one is harmless."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import dramatiq
import redis
from dramatiq.broker import Consumer, MessageProxy
from dramatiq.brokers.redis import RedisBroker

from oko.refusals import Refusal
from oko_store.delivery import Line

_ACTOR = "job"
_POLL_SECONDS = 0.05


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
            f"Redis cannot be reached: {str(error).rstrip('.')}; check OKO_REDIS_URL, "
            "or unset it to let Oko run its own"
        ) from None
    return client


class JobBroker(RedisBroker):
    """Retries, delays and time limits are left to Postgres, so no middleware is installed."""

    def __init__(self, client: redis.Redis, namespace: str) -> None:
        super().__init__(client=client, namespace=namespace, middleware=[])  # type: ignore[no-untyped-call]
        self._allowances: dict[str, int] = {}

    def send(self, line: Line, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            self.enqueue(dramatiq.Message(_queue_name(line), _ACTOR, (job_id,), {}, {}))

    def waiting(self, line: Line) -> int:
        """Messages that no worker has fetched."""
        return int(self.client.llen(f"{self.namespace}:{_queue_name(line)}"))

    def perform_with(self, perform: Callable[[int], None]) -> None:
        """Declares the one actor. Messages name their own queue, so its default is never served."""
        dramatiq.Actor(
            lambda job_id: perform(job_id),
            broker=self,
            actor_name=_ACTOR,
            queue_name="unserved",
            priority=0,
            options={},
        )

    def serve(self, allowances: dict[Line, int]) -> None:
        """Takes at most this many jobs at a time from each line, and none from any other.

        With a thread for each allowed job, a fetched message never waits behind other work.
        """
        self._allowances = {_queue_name(line): most for line, most in allowances.items()}
        for name in self._allowances:
            self.declare_queue(name)

    def serves(self, queue_name: str) -> bool:
        return queue_name in self._allowances

    def declare_queue(self, queue_name: str) -> None:
        """Without Dramatiq's delay queue, which would cost a thread that polls for nothing."""
        if self.serves(queue_name) and queue_name not in self.queues:
            self.queues.add(queue_name)
            self.emit_after("declare_queue", queue_name)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> Consumer:
        most = self._allowances.get(queue_name, 1)
        fetcher = super().consume(queue_name, most, int(_POLL_SECONDS * 4 * 1000))
        return _PromptConsumer(self, queue_name, fetcher, most)


class _PromptConsumer(Consumer):
    """Fetches as soon as a job ends. Dramatiq's own consumer would finish its sleep first."""

    def __init__(self, broker: JobBroker, queue_name: str, fetcher: Consumer, most: int) -> None:
        self._broker, self._queue_name, self._fetcher = broker, queue_name, fetcher
        self._room = threading.Semaphore(most)

    def __next__(self) -> MessageProxy | None:
        if not self._broker.serves(self._queue_name):
            time.sleep(_POLL_SECONDS * 4)
            return None
        if not self._room.acquire(timeout=1):
            return None
        message = next(self._fetcher)
        if message is None:
            self._room.release()
        return message

    def ack(self, message: MessageProxy) -> None:
        # Dramatiq would retry until Redis is back. A message left behind does no harm.
        with suppress(dramatiq.BrokerConnectionError, redis.RedisError):
            self._fetcher.ack(message)
        self._room.release()

    def nack(self, message: MessageProxy) -> None:
        self.ack(message)


def _queue_name(line: Line) -> str:
    return f"{line.route}.named" if line.urgent else line.route
