"""Passes. Starting one returns its id, for `passes.show` to poll."""

from dataclasses import replace

from oko.settings import Settings
from oko_api.http.registry import operation
from oko_api.http.requests import Count, Given, Id, Named, Paged, Scoped
from oko_api.operations.defects import one_offs, reflection, shapes
from oko_api.operations.fleet import passes, run
from oko_api.operations.fleet.passes import PassDetail
from oko_api.operations.fleet.starting import Detached, Order, detach
from oko_api.operations.supervision import instructions
from oko_api.operations.tasks import derivation, readings, verdicts
from oko_store.fleet.passes import Pass


class Capped(Given):
    max_tokens: Count | None = None


class Work(Capped, Scoped):
    pass


class Rejudging(Work):
    rejudge: bool = False


class Run(Rejudging):
    judge: bool = True


class Reading(Work):
    limit: Count | None = None


class Verifying(Rejudging):
    id: Id | None = None


class Processing(Work):
    source: Id | None = None


class Settling(Capped):
    session: Id | None = None


class Reconciling(Capped):
    product: Id | None = None


class RoutineRun(Capped, Named):
    pass


def start(settings: Settings, order: Order, given: Capped) -> Detached:
    return detach(settings, replace(order, max_tokens=given.max_tokens))


@operation("run")
def run_all(settings: Settings, given: Run) -> Detached:
    """Index, and ask every question about what is new."""
    order = run.run_order(given.filters, judge=given.judge, rejudge=given.rejudge)
    return start(settings, order, given)


@operation("tasks.read")
def read(settings: Settings, given: Reading) -> Detached:
    """Read the messages that have no reading, oldest first."""
    return start(settings, readings.reading_order(given.filters, given.limit), given)


@operation("tasks.derive")
def derive(settings: Settings, given: Work) -> Detached:
    """Index, and store the tasks that the readings make."""
    return start(settings, derivation.derivation_order(given.filters, write=True), given)


@operation("tasks.verify")
def verify(settings: Settings, given: Verifying) -> Detached:
    """Judge one task, or each that has no current verdict."""
    order = verdicts.verify_order(settings, given.filters, given.id, rejudge=given.rejudge)
    return start(settings, order, given)


@operation("tasks.control")
def control(settings: Settings, given: Work) -> Detached:
    """Index, read, derive and verify."""
    return start(settings, verdicts.control_order(given.filters), given)


@operation("reflection.scan")
def scan(settings: Settings, given: Work) -> Detached:
    """Index transcripts and queue their messages, without asking a model."""
    return start(
        settings, reflection.reflection_order(settings, "scan", given.filters, None), given
    )


@operation("reflection.process")
def process(settings: Settings, given: Processing) -> Detached:
    """Judge the pending messages and observations."""
    order = reflection.reflection_order(settings, "process", given.filters, given.source)
    return start(settings, order, given)


@operation("reflection.run")
def reflect(settings: Settings, given: Work) -> Detached:
    """Scan, then process."""
    return start(settings, reflection.reflection_order(settings, "run", given.filters, None), given)


@operation("index.sync")
def sync(settings: Settings, given: Rejudging) -> Detached:
    """Index, and find one-off repairs."""
    return start(settings, one_offs.sync_order(given.filters, rejudge=given.rejudge), given)


@operation("instructions.settle")
def settle(settings: Settings, given: Settling) -> Detached:
    """Judge whether defect-bound sends were followed."""
    return start(settings, instructions.settle_order(settings, given.session), given)


@operation("shapes.reconcile")
def reconcile(settings: Settings, given: Reconciling) -> Detached:
    """Give defects their shapes, and mechanism tasks their owners."""
    return start(settings, shapes.reconcile_order(given.product), given)


@operation("routines.run")
def run_routine(settings: Settings, given: RoutineRun) -> Detached:
    """Run a routine now."""
    return start(settings, passes.routine_order(given.id), given)


@operation("passes.list")
def list_passes(settings: Settings, given: Paged) -> list[Pass]:
    """List passes, newest first."""
    return passes.list_passes(settings, given.limit, given.offset)


@operation("passes.show")
def show_pass(settings: Settings, given: Named) -> PassDetail:
    """A pass's stages, jobs and failures. It is over once `endedAt` is set."""
    return passes.show_pass(settings, given.id)


@operation("passes.cancel")
def cancel_pass(settings: Settings, given: Named) -> PassDetail:
    """Stop a pass. What was judged is kept."""
    return passes.cancel_pass(settings, given.id)
