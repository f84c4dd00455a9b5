"""Dramatiq on Redis. A message holds only a job's id, so losing or doubling one is harmless."""

import copy
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import dramatiq
import redis
from dramatiq.broker import Consumer, MessageProxy
from dramatiq.brokers.redis import RedisBroker

from oko.refusals import Refusal
from oko.settings import advice_for_unreachable
from oko_store.fleet.delivery import Line

_ACTOR = "job"
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.005, 0.1
_LINGER_SECONDS_A_JOB = 0.0001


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


class JobBroker(RedisBroker):
    """Retries, delays and time limits are left to Postgres, so no middleware is installed."""

    def __init__(self, client: redis.Redis, namespace: str) -> None:
        super().__init__(client=client, namespace=namespace, middleware=[])  # type: ignore[no-untyped-call]
        self._allowances: dict[str, int] = {}

    def send(self, line: Line, job_ids: Iterable[int]) -> None:
        with self._pipelined() as batch:
            for job_id in job_ids:
                batch.enqueue(dramatiq.Message(_queue_name(line), _ACTOR, (job_id,), {}, {}))

    def take(self, queue_name: str, most: int) -> list[MessageProxy]:
        """Acknowledged at once: Postgres, and not Redis, sends a dead worker's jobs again."""
        fetched = filter(None, self.do_fetch(queue_name, most))
        messages = [MessageProxy(dramatiq.Message.decode(data)) for data in fetched]
        if messages:
            with self._pipelined() as batch:
                for message in messages:
                    batch.do_ack(queue_name, message.options["redis_message_id"])
        return messages

    @contextmanager
    def _pipelined(self) -> Iterator[RedisBroker]:
        """This broker, with all its commands sent in one trip."""
        with self.client.pipeline(transaction=False) as pipeline:
            batch = copy.copy(self)
            dispatch = partial(self.scripts["dispatch"], client=pipeline)
            batch.scripts = self.scripts | {"dispatch": dispatch}
            yield batch
            pipeline.execute()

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
        return _PromptConsumer(self, queue_name, self._allowances.get(queue_name, 1))


class _PromptConsumer(Consumer):
    """Fetches as soon as jobs end. Dramatiq's own consumer would finish its sleep first."""

    def __init__(self, broker: JobBroker, queue_name: str, most: int) -> None:
        self._broker, self._queue_name, self._most = broker, queue_name, most
        self._fetched: deque[MessageProxy] = deque()
        self._under_way: set[str] = set()
        self._ended = threading.Event()
        self._pause = _FIRST_POLL_SECONDS

    def __next__(self) -> MessageProxy | None:
        if not self._fetched:
            self._fetch()
        return self._fetched.popleft() if self._fetched else None

    def ack(self, message: MessageProxy) -> None:
        self._under_way.discard(message.message_id)
        self._ended.set()

    def nack(self, message: MessageProxy) -> None:
        self.ack(message)

    def _fetch(self) -> None:
        if len(self._under_way) >= self._most:
            self._ended.wait(1)
        self._ended.clear()
        # Jobs end in batches, and a busy worker can wait for the rest of one.
        time.sleep(len(self._under_way) * _LINGER_SECONDS_A_JOB)
        if (room := self._most - len(self._under_way)) <= 0:
            return
        if self._broker.serves(self._queue_name):
            with suppress(redis.RedisError):  # the sweep reports an outage
                self._fetched += self._broker.take(self._queue_name, room)
        self._under_way |= {message.message_id for message in self._fetched}
        if self._fetched:
            self._pause = _FIRST_POLL_SECONDS
        else:
            self._ended.wait(self._pause)  # a job that ends may have sent the next in its lane
            self._pause = min(2 * self._pause, _LAST_POLL_SECONDS)


def _queue_name(line: Line) -> str:
    return f"{line.route}.named" if line.urgent else line.route
