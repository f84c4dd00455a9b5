"""One limit on requests, tokens and calls in flight, across every process and host."""

import bisect
import json
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import redis

from oko.text import storable
from oko_actors.engine.backend import Backend
from oko_store.fleet.jobs import LEASE_SECONDS

_NOW = "local time = redis.call('TIME'); local now = time[1] * 1000 + time[2] / 1000"

_SLOT_MILLISECONDS = LEASE_SECONDS * 1000
# Longer than a worker takes to renew what it holds, or to ask again.
_HOLD_MILLISECONDS = 1500

# Requests and tokens each earn their turn at a steady rate, with no burst. A call in flight is an
# entry that expires unless it is renewed, so a killed process cannot leak its slots. A Redis with
# another epoch than the process knew has lost all this, and grants nothing until it is put back.
# Returns how many of the calls may start, the milliseconds to wait for the next, and the epoch.
_GRANT = f"""
{_NOW}
local slots, turn, pause, outage, named, epoch, hold = unpack(KEYS)
local asked = cjson.decode(ARGV[1])
redis.call('SET', epoch, time[1] .. '.' .. time[2], 'NX')
local current = redis.call('GET', epoch)
if asked.epoch ~= '' and asked.epoch ~= current then
    redis.call('SET', hold, 1, 'PX', {_HOLD_MILLISECONDS})
end
if #asked.freed > 0 then redis.call('ZREM', slots, unpack(asked.freed)) end
if asked.answered then redis.call('DEL', outage) end
local wait = math.max(redis.call('PTTL', pause), redis.call('PTTL', hold))
if wait > 0 then return {{0, wait, current}} end
redis.call('ZREMRANGEBYSCORE', slots, 0, now)
local room = asked.most - redis.call('ZCARD', slots)
for number, call in ipairs(asked.calls) do
    local holder, cost, urgent = unpack(call)
    wait = (redis.call('GET', turn) or 0) - now
    if wait > 0 or number > room or (not urgent and redis.call('EXISTS', named) == 1) then
        if urgent then redis.call('SET', named, 1, 'PX', {_HOLD_MILLISECONDS}) end
        return {{number - 1, wait > 0 and math.ceil(wait) or 20, current}}
    end
    if urgent then redis.call('DEL', named) end
    redis.call('ZADD', slots, now + {_SLOT_MILLISECONDS}, holder)
    if cost > 0 then redis.call('SET', turn, now + cost, 'PX', math.ceil(cost) + 1000) end
end
return {{#asked.calls, 0, current}}
"""

_RENEW = f"""
{_NOW}
local slots, turn, owed = KEYS[1], KEYS[2], tonumber(ARGV[1])
if owed > 0 then redis.call('SET', turn, now + owed, 'PX', owed + 1000, 'NX') end
for number = 2, #ARGV do redis.call('ZADD', slots, now + {_SLOT_MILLISECONDS}, ARGV[number]) end
"""

# Calls that fail together are one strike. Returns 0 once waiting would pass the bound.
_BACK_OFF = f"""
{_NOW}
local pause, outage = KEYS[1], KEYS[2]
local asked, bound = tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('HSETNX', outage, 'since', now)
redis.call('HSET', outage, 'cause', ARGV[3])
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

_CHECK_SECONDS, _POLL_SECONDS = 1.0, 0.5
# Slots that come free together take one trip. 128 calls of 500 ms lose 2% to the wait.
_LINGER_SECONDS_A_SLOT, _MOST_LINGER_SECONDS = 0.00012, 0.015


@dataclass(frozen=True)
class Caller:
    route: str
    rank: tuple[int, ...]
    """Unique in its process. The lowest goes first."""
    most_calls: int | None
    urgent: bool = False
    """It also goes before other processes' bulk work."""


@dataclass(eq=False)
class _Waiting:
    caller: Caller
    cost: float
    """Milliseconds of the per-minute limits."""
    granted: threading.Event = field(default_factory=threading.Event)


class Limiter:
    """One thread asks Redis for all of a process's calls: named work first, then in order."""

    def __init__(self, backend: Backend, worker_id: str) -> None:
        self._backend, self._worker_id = backend, worker_id
        self._limits = backend.settings.limits
        self.wait_seconds = self._limits.wait_seconds
        self._grant, self._renew, self._back_off = (
            backend.redis.register_script(script) for script in (_GRANT, _RENEW, _BACK_OFF)
        )
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._waiting: list[_Waiting] = []
        self._holders: set[str] = set()
        self._freed: list[str] = []
        self._answered, self._epoch, self._next_turn = False, "", 0.0
        self._exchanging = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def acquire(self, caller: Caller, tokens: int, check: Callable[[], None]) -> None:
        """Waits until the caller may make a call. `check` runs meanwhile, and raises to give up."""
        limits = self._limits
        per_minute = ((1, limits.requests_per_minute), (tokens, limits.tokens_per_minute))
        call = _Waiting(
            caller, max(60_000 * used / rate if rate else 0 for used, rate in per_minute)
        )
        with self._lock:
            bisect.insort(self._waiting, call, key=lambda each: each.caller.rank)
        self._changed.set()
        try:
            while not call.granted.wait(_CHECK_SECONDS):
                check()
        except BaseException:
            with self._exchanging, self._lock, suppress(ValueError):
                self._waiting.remove(call)
            raise

    def release(self, caller: Caller, *, answered: bool = False) -> None:
        with self._lock:
            if (holder := self._holder(caller)) not in self._holders:
                return
            self._holders.remove(holder)
            self._freed.append(holder)
            self._answered |= answered
        if self._waiting:
            self._changed.set()
        else:  # at once, since this process may be about to end
            self._exchange(caller)

    def renew(self) -> None:
        """Also puts back the calls in flight, and the next turn, after Redis has lost them."""
        owed = math.ceil((self._next_turn - time.monotonic()) * 1000)
        with self._exchanging:
            if (holders := list(self._holders)) or owed > 0:
                self._renew(
                    [self._backend.key("slots"), self._backend.key("turn")], [owed, *holders]
                )

    def _serve(self) -> None:
        timeout, granted_at, last = None, time.monotonic(), None
        while True:
            self._changed.wait(timeout)
            time.sleep(min(_MOST_LINGER_SECONDS, len(self._holders) * _LINGER_SECONDS_A_SLOT))
            self._changed.clear()
            last = next((call.caller for call in self._waiting[:1]), last)
            granted, wait = self._exchange(last) if last else (0, 0)
            granted_at = time.monotonic() if granted or timeout is None else granted_at
            # Polling takes time from a model on this machine, so a long wait polls less.
            wait += (time.monotonic() - granted_at) / 50
            timeout = min(wait, _POLL_SECONDS) if self._waiting else None

    def _exchange(self, like: Caller) -> tuple[int, float]:
        """Frees slots, and asks for those of its model. Returns the grants and the next wait."""
        most = min(self._limits.concurrency, like.most_calls or self._limits.concurrency)
        names = (
            "slots",
            "turn",
            f"pause:{like.route}",
            f"outage:{like.route}",
            "named",
            "epoch",
            "hold",
        )
        with self._exchanging:
            with self._lock:
                own = [call for call in self._waiting if call.caller.route == like.route]
                first = own[: max(1, most - len(self._holders))]
                asked = {"most": most, "freed": self._freed, "answered": self._answered}
                self._freed, self._answered = [], False
            asked["epoch"] = self._epoch
            asked["calls"] = [(self._holder(w.caller), w.cost, w.caller.urgent) for w in first]
            try:
                granted, wait, epoch = self._grant(
                    [*map(self._backend.key, names)], [json.dumps(asked)]
                )
            except redis.RedisError:  # what was freed expires by itself
                return 0, _POLL_SECONDS
            self._epoch = epoch.decode()
            with self._lock:
                for call in first[:granted]:
                    self._waiting.remove(call)
                    self._holders.add(self._holder(call.caller))
                    self._next_turn = time.monotonic() + call.cost / 1000
                    call.granted.set()
        return granted, wait / 1000 or _POLL_SECONDS / 10

    def back_off(self, caller: Caller, seconds: float | None, cause: str) -> bool:
        """Pauses every call to the caller's model. False once it has waited long enough."""
        keys = [self._backend.key(f"{name}:{caller.route}") for name in ("pause", "outage")]
        try:
            return bool(
                self._back_off(
                    keys, [(seconds or 0) * 1000, self._limits.wait_seconds * 1000, storable(cause)]
                )
            )
        except redis.RedisError:
            return True

    def _holder(self, caller: Caller) -> str:
        return f"{self._worker_id} {caller.rank}"


def outage_of(backend: Backend, route: str) -> str | None:
    """Returns what the route's service last said, while the fleet waits for it to answer again."""
    with suppress(redis.RedisError):
        if isinstance(cause := backend.redis.hget(backend.key(f"outage:{route}"), "cause"), bytes):
            return cause.decode()
    return None


def free_slots(backend: Backend, worker_ids: list[str]) -> None:
    """Frees at once what dead workers held, instead of waiting for it to expire."""
    for worker_id in worker_ids:
        for holder, _ in backend.redis.zscan_iter(backend.key("slots"), match=f"{worker_id} *"):
            backend.redis.zrem(backend.key("slots"), holder)
