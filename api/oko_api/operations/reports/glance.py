"""Counting what needs the operator for a status line, which must not wait or start anything."""

import queue
import threading
from pathlib import Path

import psycopg

from oko.refusals import NotFound, Refusal, Unavailable
from oko.settings import Settings
from oko_api.operations.connection import product_named
from oko_api.operations.reports.needs import NeedCounts, counts_of
from oko_store.database import connect
from oko_store.reports import needs
from oko_store.scope import Scope
from oko_store.sessions import products
from oko_workers.services.embedded import Services

_WAIT_SECONDS = 2
_NO_ANSWER = "no answer"


def glance(settings: Settings, product: str | None, checkout: Path | None) -> NeedCounts:
    """Raises `Unavailable`, with a word or two, if the store is stopped, slow or unreadable."""
    url = settings.database_url or Services(settings).status("postgres").url
    if url is None:
        if (settings.home / "services").is_dir():
            raise Unavailable("not running")
        return counts_of(())
    outcomes: queue.SimpleQueue[NeedCounts | Exception] = queue.SimpleQueue()

    def count() -> None:
        try:
            outcomes.put(_count(settings, url, product, checkout))
        except NotFound as unknown:
            outcomes.put(unknown)
        except (Refusal, OSError, psycopg.Error):
            outcomes.put(Unavailable(_NO_ANSWER))
        except Exception as bug:
            outcomes.put(bug)

    # A pool's threads would be waited for at exit.
    threading.Thread(target=count, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=_WAIT_SECONDS)
    except queue.Empty:
        raise Unavailable(_NO_ANSWER) from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _count(settings: Settings, url: str, product: str | None, checkout: Path | None) -> NeedCounts:
    with connect(url) as connection:
        # Or the server would go on with each query that a status line gave up on.
        connection.execute(f"SET statement_timeout = '{_WAIT_SECONDS}s'")
        if checkout:
            product = products.of_directory(
                connection, str(checkout), None, settings.user_home
            ).name
        elif product:
            product_named(connection, product)
        return counts_of(needs.ranked(connection, Scope(product=product)))
