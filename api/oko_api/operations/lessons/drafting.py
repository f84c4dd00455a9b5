"""`oko lessons propose`: asking for a rule against each repeated shape. It changes no file."""

from dataclasses import dataclass, field
from pathlib import Path

from oko.lake.timeline import digest
from oko.masking import mask
from oko.products import main_checkout
from oko.questions import lesson as question
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, files_of
from oko.settings import Settings
from oko.text import storable
from oko_actors.registers.executors import product_at
from oko_actors.stages.lesson import why_no_lesson
from oko_api.filters import Filters
from oko_api.operations.connection import changing, product_named, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Id, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.lessons.approvals import approval_named
from oko_api.operations.lessons.lessons import Lesson, with_effect
from oko_api.operations.naming import shape_named
from oko_store.database import Connection
from oko_store.defects import defects, shapes
from oko_store.defects.shapes import ShapeEntry
from oko_store.judging import calls, subjects
from oko_store.judging.calls import Usage
from oko_store.lessons import lessons
from oko_store.scope import Scope
from oko_store.sessions import records

_COMMAND = "lessons propose"
# Below what a record keeps whole.
_FILE_TOKENS = 4000


@dataclass(frozen=True)
class Skipped:
    shape: str
    cause: str
    is_failure: bool = False


@dataclass
class Drafting:
    request: PassRequest
    shapes: list[str] = field(default_factory=list)
    """Those that have, or are to get, an undecided lesson."""
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def refusal(self) -> str | None:
        return next((each.cause for each in self.skipped if each.is_failure), None)


@dataclass(frozen=True)
class Proposed:
    pass_id: str
    lessons: list[Lesson]
    skipped: list[Skipped]
    usage: dict[str, Usage]
    refusal: str | None


@operation("lessons.propose")
def propose_request(
    settings: Settings, shape: Id | None = None, product: Id | None = None
) -> PassRequest:
    """Draft a rule against each repeated shape, for approval."""
    prepared = prepare(settings, shape, product, None)
    if not prepared.shapes:
        causes = (f"{each.shape}: {each.cause}" for each in prepared.skipped[:5])
        raise Refusal("; ".join(causes) or "no open mistake has been seen in two sessions")
    return prepared.request


@retry_on_deadlock
def prepare(
    settings: Settings, shape: str | None, product: str | None, file: Path | None
) -> Drafting:
    """Queues a question for each shape that needs a lesson.

    Each product's instruction file is read here, so that a judge on any host can see it.
    """
    if file and not file.parent.is_dir():
        raise Refusal(f"{file.parent} is no folder; create it first")
    with changing(settings) as connection:
        scope = scope_of(connection, Filters(product=product))
        shape_id = None if shape is None else shape_named(connection, shape, product)
        chosen = shapes.ranked_by_product(connection, scope, shape_id, only_repeated=not shape_id)
        if file and len({each.product for each in chosen}) > 1:
            raise Refusal("--file is for one product; also give a shape, or --product")
        drafting = Drafting(PassRequest.of(_COMMAND, Filters()))
        for each in chosen:
            try:
                cause = _ask_about(connection, settings, each, file, is_named=bool(shape))
            except Refusal as refusal:
                # An old product's checkout is often gone, which should not fail the others.
                is_failure = bool(shape or product) or not isinstance(refusal, NotFound)
                drafting.skipped.append(Skipped(each.id, str(refusal), is_failure))
                continue
            if cause:
                drafting.skipped.append(Skipped(each.id, cause))
            else:
                drafting.shapes.append(each.id)
        subjects.retire_unanswered(connection, question.Lesson.name, [*map(_key, drafting.shapes)])
        return drafting


def propose(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None, *, drafting: Drafting
) -> Proposed:
    with after_pass(settings, request, on_progress) as (ended, connection):
        own = (lessons.newest_first(connection, Scope(), 1, shape) for shape in drafting.shapes)
        undecided = (
            each for found in own for each in found if each.state in ("proposed", "ignored")
        )
        return Proposed(
            pass_id=ended.work.id,
            lessons=[with_effect(connection, settings, lesson) for lesson in undecided],
            skipped=drafting.skipped,
            usage=calls.usage(connection, ended.work.id),
            refusal=ended.work.refusal or drafting.refusal,
        )


def _ask_about(
    connection: Connection,
    settings: Settings,
    shape: ShapeEntry,
    named: Path | None,
    *,
    is_named: bool,
) -> str | None:
    """Queues the question about one shape, or returns why it gets no lesson."""
    if not (shown := defects.may_be_sent(connection, shape.defects)):
        return "its folder or product is excluded"
    incidents = lessons.incidents_of(connection, shown)[: question.MOST_INCIDENTS]
    earlier = lessons.newest_first(connection, Scope(), named=shape.id)
    if not shape.repeated:
        return "it has been seen in only one session"
    if len(incidents) < question.LEAST_INCIDENTS:
        return "fewer than two of its instances quote your own words"
    if cause := why_no_lesson(earlier, shape.defects, is_named=is_named):
        return cause
    for lesson in earlier:
        is_wanted = lesson.state == "proposed" and named in (None, Path(lesson.path))
        if is_wanted and not approval_named(connection, settings, str(lesson.approval)).stale:
            return f"{lesson.id} awaits you; `oko approvals show {lesson.approval}`"
    runtimes = {incident.runtime for incident in incidents}
    files = (
        [RuleFile.read(named)]
        if named
        else files_of(_checkout(connection, settings, shape.product), runtimes)
    )
    files[0].with_rule("", "")  # refuses a broken block before a model is paid
    said = mask("\n".join(dict.fromkeys(file.text.removeprefix("\ufeff") for file in files)))
    words = " ".join([shape.name, *(incident.title for incident in incidents)])
    # So that an answer whose proposal is outdated, or was decided, is not taken for a new one.
    outdated = [str(lesson.approval) for lesson in earlier if lesson.state != "ignored"]
    about = {
        "shape": shape.id,
        "name": shape.name,
        "incidents": [*map(vars, incidents)],
        "defects": shape.defects,
        "host": settings.host,
        "path": str(files[0].path),
        "digest": files[0].digest,
    }
    records.ask_about(
        connection,
        question.Lesson.name,
        _key(shape.id),
        product_named(connection, shape.product)[0],
        question.most_alike(storable(said).replace("\r\n", "\n"), words, _FILE_TOKENS),
        about,
        f" {digest(files[0].digest, *shape.defects, *outdated)}",
    )
    return None


def _key(shape_id: str) -> str:
    return f"rules-for-{shape_id}"


def _checkout(connection: Connection, settings: Settings, product: str) -> Path:
    for directory in (Path.cwd(), *map(Path, lessons.directories_of(connection, product))):
        checkout = main_checkout(directory, settings.user_home)
        if checkout and product_at(connection, settings, str(directory)) == product:
            return checkout
    raise NotFound(
        f"no git checkout of {product} is known on this machine; run this inside it, "
        "or name its instruction file with --file"
    )
