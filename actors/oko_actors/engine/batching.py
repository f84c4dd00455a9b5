"""Making many threads' trips to Postgres as one. A trip costs far more than a row."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

import psycopg

from oko_store.database import Connection, Database

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
# Far cheaper to wait on than a future.
_Outcome = SimpleQueue[ResultT | Exception]


class Batched(Generic[ItemT, ResultT]):
    """`work` gives one result for each item. `linger` says how long to wait for more items."""

    def __init__(
        self,
        database: Database,
        work: Callable[[Connection, list[ItemT]], list[ResultT]],
        linger: Callable[[], float],
        *,
        atomic: bool,
    ) -> None:
        self._database, self._work, self._linger, self._atomic = database, work, linger, atomic
        self._waiting: SimpleQueue[tuple[ItemT, _Outcome[ResultT]]] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def __call__(self, item: ItemT) -> ResultT:
        outcome: _Outcome[ResultT] = SimpleQueue()
        self._waiting.put((item, outcome))
        if isinstance(result := outcome.get(), Exception):
            raise result
        return result

    def _serve(self) -> None:
        while True:
            first = self._waiting.get()
            time.sleep(self._linger())
            self._run([first, *(self._waiting.get() for _ in range(self._waiting.qsize()))])

    def _run(self, batch: list[tuple[ItemT, _Outcome[ResultT]]]) -> None:
        items = [item for item, _ in batch]
        try:
            results = self._database.run(lambda c: self._work(c, items), atomic=self._atomic)
        except Exception as error:
            is_shared = len(batch) == 1 or isinstance(error, psycopg.OperationalError)
            for entry in batch:
                if is_shared:
                    entry[1].put(error)
                else:  # so that only the item at fault fails
                    self._run([entry])
            return
        for (_, outcome), result in zip(batch, results, strict=True):
            outcome.put(result)
