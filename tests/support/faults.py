"""A run that is beset by faults in a seeded order, and the registers that it leaves."""

import math
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
import redis

from oko_store.fleet.jobs import LEASE_SECONDS
from support.command import wait_for, workers_of
from support.histories import write_history
from support.model_server import Http
from support.scripted_judge import good_judge

_REPLY_SECONDS = 4
_CALLS_A_MESSAGE = 1.1

# Without the numbers that depend on which worker came first.
_DEFECT = """(SELECT min(q.key) FROM defect_evidence JOIN subjects q ON q.id = subject_id
              WHERE defect_id = d.id)"""
_REGISTERS = {
    "events": "SELECT s.key, position, md5(text) FROM events JOIN sessions s ON s.id = session_id",
    "judgments": """
        SELECT question, coalesce(message_id, s.key), j.id = q.judgment_id,
               -- Whichever defect comes first names the shape, and the others take that name.
               CASE question WHEN 'shape' THEN j.details ->> 'name' ELSE label END,
               ARRAY(SELECT quote FROM citations WHERE judgment_id = j.id ORDER BY 1)
        FROM subjects q JOIN sessions s ON s.id = q.session_id
        LEFT JOIN judgments j ON j.subject_id = q.id
        WHERE question <> 'followup'  -- asked only of a session that was reviewed after a later one
    """,
    "tasks": "SELECT task_id, message_id FROM carriage",
    "defects": f"""
        SELECT {_DEFECT}, title, state, h.name,
               ARRAY(SELECT change FROM defect_history WHERE defect_id = d.id ORDER BY id)
        FROM defects d LEFT JOIN shapes h ON h.id = d.shape_id
    """,
    "shapes": """
        SELECT p.name, h.name, k.state FROM shapes h JOIN products p ON p.id = h.product_id
        LEFT JOIN mechanisms k ON k.shape_id = h.id
    """,
    "one-offs": "SELECT s.key, category FROM one_offs JOIN sessions s ON s.id = session_id",
}


class Saboteur:
    def __init__(self, oko, server, fleet, seed):
        self._oko, self._server, self._fleet = oko, server, fleet
        self._chance, self.done = random.Random(seed), Counter()
        self._storm, self._hangs, self._answered, self._timers = (0, 0), [], 0, []
        self._stalled, self._hung, self._most_answers = None, set(), math.inf
        server.script = self._answer

    def beset(self, command, calls, rounds):
        """Each fault comes `rounds` times, at seeded points in about this many calls."""
        faults = [self.kill_worker, self.flush_redis, self.kill_redis, self.kill_postgres]
        faults += [self.storm_of_429, self.storm_of_5xx, self.hang_replies]
        plan = [*faults * rounds, self.stall_worker]
        self._chance.shuffle(plan)
        points = sorted(self._chance.uniform(0, calls) for _ in plan)
        # On a busy machine a fault takes long to make, and the run must not end before the last.
        self._most_answers = calls
        for fault, point in zip(plan, points, strict=True):
            wait_for(lambda p=point: self._answered >= p or command.poll() is not None, 600)
            if command.poll() is None:
                fault()
                self.done[fault.__name__] += 1
        self._most_answers = math.inf
        for timer in self._timers:
            timer.join()
        return plan

    def kill_worker(self):
        self._worker().kill()

    def stall_worker(self):
        self._stalled = worker = self._worker()
        worker.suspend()
        self._timers.append(threading.Timer(LEASE_SECONDS + 3, worker.resume))
        self._timers[-1].start()

    def flush_redis(self):
        with redis.from_url(self._service("redis")["url"]) as client:
            wait_for(lambda: self._flushed(client))

    def kill_redis(self):
        psutil.Process(self._service("redis")["pid"]).kill()

    def kill_postgres(self):
        """In a crash or in good order. The fleet starts it again."""
        stop = self._chance.choice([signal.SIGQUIT, signal.SIGINT])
        psutil.Process(self._service("postgres")["pid"]).send_signal(stop)

    def storm_of_429(self):
        self._storm = 429, time.monotonic() + 1

    def storm_of_5xx(self):
        self._storm = self._chance.choice([500, 502, 503]), time.monotonic() + 1

    def hang_replies(self):
        self._hangs += [True] * 3

    def _answer(self, call):
        self._server.calls.clear()
        status, until = self._storm
        if time.monotonic() < until:
            return Http(status, {"error": {"message": "Try again"}})
        if self._answered >= self._most_answers:
            return Http(429, {"error": {"message": "Try again"}}, {"Retry-After": 1})
        with suppress(IndexError):
            if call.sent not in self._hung and self._hangs.pop():
                self._hung.add(call.sent)
                time.sleep(_REPLY_SECONDS + 1)
        self._answered += 1
        return good_judge(call)

    def _worker(self):
        found = wait_for(lambda: [w for w in workers_of(self._fleet) if w != self._stalled])
        return self._chance.choice(found)

    def _service(self, name):
        return wait_for(lambda: (own := self._oko.json("services", "status")[name])["url"] and own)

    @staticmethod
    def _flushed(client):
        with suppress(redis.RedisError):
            return client.flushall()
        return False


def registers_after(oko, server, messages, seed, rounds=2):
    """`oko` must run services of its own. With no seed there is no fault."""
    write_history(oko.user_home, messages, messages_a_session=20)
    oko.choose(server)
    oko.environment |= {"OKO_JUDGE_CONCURRENCY": 32, "OKO_JUDGE_TIMEOUT": _REPLY_SECONDS}
    with (oko.folder / "fleet.log").open("w") as log:
        fleet = oko.start_workers(2, stderr=log)
    saboteur, command = Saboteur(oko, server, fleet, seed), oko.start("run")
    if seed is not None:
        planned = saboteur.beset(command, messages * _CALLS_A_MESSAGE * 0.9, rounds)
        assert saboteur.done.total() == len(planned), command.communicate()
    _, complaint = command.communicate(timeout=1800)
    assert command.returncode == 0, complaint
    registers = {name: Counter(map(repr, oko.sql(query))) for name, query in _REGISTERS.items()}
    return registers, saboteur.done


def differences(clean, beset):
    """The rows that only one of the runs has, by register."""
    found = {name: (clean[name] - beset[name], beset[name] - clean[name]) for name in clean}
    return {name: rows for name, rows in found.items() if any(rows)}
