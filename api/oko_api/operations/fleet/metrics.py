"""The fleet's state as Prometheus metrics, read from Postgres at each scrape."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import psycopg
from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.fleet.routines import Routine, list_routines
from oko_api.operations.fleet.status import Status, status
from oko_api.operations.judging.coverage import QuestionCoverage


class _Fleet(Collector):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics. An unreadable store gives one, so that no queue looks empty."""
        try:
            known = [
                *_of_status(status(self._settings)),
                *_of_routines(list_routines(self._settings)),
            ]
        except (Refusal, psycopg.Error):
            known = []
        yield GaugeMetricFamily("oko_store_up", "Whether Postgres could be read.", bool(known))
        yield from known


def metrics_text(settings: Settings) -> str:
    return generate_latest(_registry(settings)).decode()


@contextmanager
def serving_metrics(settings: Settings, host: str, port: int) -> Iterator[None]:
    try:
        server, _ = start_http_server(port, host, _registry(settings))
    except OSError as error:
        raise Refusal(
            f"metrics cannot be served on {host}:{port}: {error.strerror}; choose another port"
        ) from None
    try:
        yield
    finally:
        server.shutdown()


def _registry(settings: Settings) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Fleet(settings))
    return registry


def _of_status(found: Status) -> Iterator[Metric]:
    queues = found.queues.items()
    for name, field, meaning in (
        ("pending", "pending", "Items that wait."),
        ("running", "running", "Jobs under way."),
        ("oldest_age_seconds", "oldest_age", "Age of the oldest unfinished item."),
        ("jobs_per_minute", "per_minute", "Jobs ended in the last minute."),
    ):
        samples = {queue: getattr(depth, field) or 0 for queue, depth in queues}
        yield _gauge(f"queue_{name}", meaning, "queue", samples)
    taken = [route.partition(".")[0] for worker in found.workers for route in worker.routes]
    serving = {queue: taken.count(queue) for queue in found.queues}
    yield _gauge("workers", "Live worker processes that take the queue.", "queue", serving)
    covered = {q: c for q, c in vars(found.coverage).items() if isinstance(c, QuestionCoverage)}
    for state in ("judged", "pending"):
        samples = {question: getattr(counts, state) for question, counts in covered.items()}
        yield _gauge(f"subjects_{state}", f"Subjects that are {state}.", "question", samples)
    for spent in ("calls", "input_tokens", "output_tokens", "unpriced_calls", "cost"):
        family = CounterMetricFamily(f"oko_model_{spent}", "Spent so far.", labels=["question"])
        for question, usage in found.usage.items():
            if (amount := getattr(usage, spent)) is not None:
                family.add_metric([question], amount)
        yield family
    if found.judge.healthy is not None:
        yield GaugeMetricFamily("oko_judge_healthy", "As last observed.", found.judge.healthy)


def _of_routines(found: Sequence[Routine]) -> Iterator[Metric]:
    runs = {
        routine.name: routine.last_run
        for routine in found
        if routine.last_run and not routine.paused
    }
    failed = {name: float(bool(run.refusal)) for name, run in runs.items()}
    due = {routine.name: routine.due_at.timestamp() for routine in found if routine.due_at}
    yield _gauge("routine_failed", "Whether its last run had a failure.", "routine", failed)
    yield _gauge("routine_due_timestamp_seconds", "When it is next due.", "routine", due)
    limits = found[0].limits
    yield GaugeMetricFamily("oko_daily_tokens_spent", "By ticks, today.", limits.spent_today)
    yield GaugeMetricFamily("oko_daily_tokens_budget", "For ticks.", limits.daily_tokens)


def _gauge(name: str, meaning: str, label: str, samples: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"oko_{name}", meaning, labels=[label])
    for labelled, sample in samples.items():
        family.add_metric([labelled], sample)
    return family
