"""One limit on requests, tokens and calls in flight, across every process and host."""

import heapq
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import redis

from oko_actors.backend import Backend
from oko_store.jobs import LEASE_SECONDS

_NOW = "local time = redis.call('TIME'); local now = time[1] * 1000 + time[2] / 1000"

# Requests and tokens each earn their turn at a steady rate, with no burst. A call in flight is an
# entry that expires unless it is renewed, so a killed process cannot leak its slots.
# Returns 0 when the call may start, else the milliseconds to wait.
_ACQUIRE = f"""
{_NOW}
local slots, turn, pause = KEYS[1], KEYS[2], KEYS[3]
local holder, most, cost = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local wait = math.max(redis.call('PTTL', pause), (redis.call('GET', turn) or 0) - now)
if wait > 0 then return math.ceil(wait) end
redis.call('ZREMRANGEBYSCORE', slots, 0, now)
if redis.call('ZCARD', slots) >= most then return 10 end
redis.call('ZADD', slots, now + {LEASE_SECONDS * 1000}, holder)
if cost > 0 then redis.call('SET', turn, now + cost, 'PX', math.ceil(cost) + 1000) end
return 0
"""

_RENEW = f"""
{_NOW}
for _, holder in ipairs(ARGV) do
    redis.call('ZADD', KEYS[1], now + {LEASE_SECONDS * 1000}, holder)
end
"""

# Calls that fail together are one strike. Returns 0 once waiting would pass the bound.
_BACK_OFF = f"""
{_NOW}
local pause, outage = KEYS[1], KEYS[2]
local asked, bound = tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('HSETNX', outage, 'since', now)
local paused = redis.call('PTTL', pause)
local strikes = redis.call('HINCRBY', outage, 'strikes', paused > 0 and 0 or 1)
local left = bound - (now - redis.call('HGET', outage, 'since'))
if left <= 0 or asked > left then
    redis.call('DEL', outage)
    return 0
end
local delay = asked > 0 and asked or math.min(250 * 2 ^ strikes, 15000, left)
if delay > paused and (asked > 0 or paused <= 0) then
    redis.call('SET', pause, 1, 'PX', math.ceil(delay))
end
redis.call('PEXPIRE', outage, math.ceil(math.max(delay, paused)) + 10000)
return 1
"""

_CHECK_SECONDS = 0.5


@dataclass(frozen=True)
class Caller:
    route: str
    rank: tuple[int, ...]
    """Unique in its process. The lowest goes first."""
    most_calls: int | None


class Limiter:
    def __init__(self, backend: Backend, worker_id: str) -> None:
        self._backend, self._worker_id = backend, worker_id
        self._limits = backend.settings.limits
        self.wait_seconds = self._limits.wait_seconds
        self._acquire, self._renew, self._back_off = (
            backend.redis.register_script(script) for script in (_ACQUIRE, _RENEW, _BACK_OFF)
        )
        self._queue = _Queue()
        self._freed = threading.Event()
        self._holders: set[str] = set()
        self._renewing = threading.Lock()

    def acquire(self, caller: Caller, tokens: int, check: Callable[[], None]) -> None:
        """Waits until the caller may make a call. `check` runs meanwhile, and raises to give up."""
        limits, key = self._limits, self._backend.key
        per_minute = ((1, limits.requests_per_minute), (tokens, limits.tokens_per_minute))
        cost = max(60_000 * used / rate if rate else 0 for used, rate in per_minute)
        most = min(limits.concurrency, caller.most_calls or limits.concurrency)
        keys = [key("slots"), key("turn"), key(f"pause:{caller.route}")]
        with self._queue.front_of(caller.rank):
            began = checked = time.monotonic()
            while True:
                self._freed.clear()
                try:
                    wait = self._acquire(keys, [self._holder(caller), most, cost]) / 1000
                except redis.RedisError:
                    wait = _CHECK_SECONDS
                if not wait:
                    self._holders.add(self._holder(caller))
                    return
                # Polling takes time from a model on this machine, so a long wait polls less.
                self._freed.wait(min(wait + (time.monotonic() - began) / 50, _CHECK_SECONDS))
                if time.monotonic() - checked > _CHECK_SECONDS:
                    check()
                    checked = time.monotonic()

    def release(self, caller: Caller, *, answered: bool = False) -> None:
        with self._renewing:
            if self._holder(caller) not in self._holders:
                return
            self._holders.remove(self._holder(caller))
        with suppress(redis.RedisError), self._backend.redis.pipeline(transaction=False) as pipe:
            pipe.zrem(self._backend.key("slots"), self._holder(caller))
            if answered:
                pipe.delete(self._backend.key(f"outage:{caller.route}"))
            pipe.execute()
        self._freed.set()

    def renew(self) -> None:
        """Also puts the calls in flight back after Redis has lost them."""
        with self._renewing:
            if self._holders:
                self._renew([self._backend.key("slots")], list(self._holders))

    def back_off(self, caller: Caller, seconds: float | None) -> bool:
        """Pauses every call to the caller's model. False once it has waited long enough."""
        keys = [self._backend.key(f"{name}:{caller.route}") for name in ("pause", "outage")]
        try:
            return bool(
                self._back_off(keys, [(seconds or 0) * 1000, self._limits.wait_seconds * 1000])
            )
        except redis.RedisError:
            return True

    def _holder(self, caller: Caller) -> str:
        return f"{self._worker_id} {caller.rank}"


def free_slots(backend: Backend, worker_ids: list[str]) -> None:
    """Frees at once what dead workers held, instead of waiting for it to expire."""
    for worker_id in worker_ids:
        for holder, _ in backend.redis.zscan_iter(backend.key("slots"), match=f"{worker_id} *"):
            backend.redis.zrem(backend.key("slots"), holder)


class _Queue:
    """Lets one thread at a time ask Redis for a slot: named work first, then in planned order."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[tuple[tuple[int, ...], threading.Event]] = []
        self._busy = False

    @contextmanager
    def front_of(self, rank: tuple[int, ...]) -> Iterator[None]:
        called = threading.Event()
        with self._lock:
            if self._busy:
                heapq.heappush(self._waiting, (rank, called))
            else:
                self._busy = True
                called.set()
        called.wait()
        try:
            yield
        finally:
            with self._lock:
                self._busy = bool(self._waiting)
                if self._waiting:
                    heapq.heappop(self._waiting)[1].set()
