"""`oko lessons propose`: asking for a rule from each source that needs one. It changes no file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from oko.lake.timeline import digest
from oko.masking import mask
from oko.questions import lesson as question
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, files_of
from oko.settings import Settings
from oko.text import storable
from oko.user_files import user_files
from oko_actors.stages.lesson import lessons_from, why_no_lesson
from oko_api.filters import Filters
from oko_api.operations.connection import (
    changing,
    product_named,
    registers,
    retry_on_deadlock,
    scope_of,
)
from oko_api.operations.declaration import Id, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.lessons.adding import checkout_of
from oko_api.operations.lessons.approvals import approval_named
from oko_api.operations.lessons.lessons import Lesson, with_effect
from oko_api.operations.lessons.sources import Source, every_source, source_named
from oko_store.database import Connection
from oko_store.judging import calls, judgments, subjects
from oko_store.judging.calls import Usage
from oko_store.judging.judgments import StoredJudgment
from oko_store.lessons import lessons
from oko_store.lessons.lessons import SHAPE, StoredLesson
from oko_store.scope import Scope
from oko_store.sessions import records

NOTHING_TO_DRAFT = "there is no repeated mistake, serious defect or standing preference"

_COMMAND, _QUESTION = "lessons propose", question.Lesson.name
# Below what a record keeps whole.
_FILE_TOKENS = 4000
_UNDECIDED = ("proposed", "ignored")


@dataclass(frozen=True)
class Skipped:
    """A source that gets no lesson now, or whose lesson goes without the guard that was drafted."""

    source: str
    title: str
    shape: str | None
    """The source, if it is a shape."""
    cause: str
    is_failure: bool = False


@dataclass
class Drafting:
    request: PassRequest
    sources: list[Source] = field(default_factory=list)
    """Those that have, or are to get, an answer."""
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


@dataclass(frozen=True)
class _Files:
    written: list[RuleFile]
    """Empty if the product has no checkout on this machine."""
    read: list[RuleFile]

    @property
    def paths(self) -> list[str]:
        return [str(file.path) for file in self.written] or [lessons.NO_FILE]


@operation("lessons.propose")
def propose_request(
    settings: Settings, shape: Id | None = None, product: Id | None = None, everywhere: bool = False
) -> PassRequest:
    """Draft rules for approval. `shape` can name any one shape, defect or preference."""
    prepared = prepare(settings, shape, product, None, everywhere=everywhere)
    if not prepared.sources:
        causes = (f"{each.source}: {each.cause}" for each in prepared.skipped)
        raise Refusal("; ".join(causes) or NOTHING_TO_DRAFT)
    return prepared.request


@retry_on_deadlock
def prepare(
    settings: Settings,
    name: str | None,
    product: str | None,
    file: Path | None,
    *,
    everywhere: bool = False,
) -> Drafting:
    """Queues a question for each source that needs a lesson.

    The instruction files are read here, so that a judge on any host can see them.
    """
    if file and not file.parent.is_dir():
        raise Refusal(f"{file.parent} is no folder; create it first")
    with changing(settings) as connection:
        chosen = _chosen(connection, name, product, everywhere or (False if file else None))
        if file and len({each.product for each in chosen}) > 1:
            raise Refusal("--file is for one repository; also give a mistake's id, or --product")
        drafting = Drafting(PassRequest.of(_COMMAND, Filters()))
        for source in chosen:
            planned = _plan(connection, settings, source, file, is_named=bool(name))
            if isinstance(planned, Skipped):
                drafting.skipped.append(planned)
            else:
                _ask_about(connection, settings, source, planned)
                drafting.sources.append(source)
        subjects.retire_unanswered(connection, _QUESTION, [each.key for each in drafting.sources])
        return drafting


def propose(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None, *, drafting: Drafting
) -> Proposed:
    with after_pass(settings, request, on_progress) as (ended, connection):
        drafted, skipped = [], [*drafting.skipped]
        for source in drafting.sources:
            own = lessons_from(connection, source.kind, source.id)[:1]
            if cause := _why_declined(connection, source):
                skipped.append(_skipped(source, cause))
            elif own and own[0].state in _UNDECIDED:
                drafted.append(with_effect(connection, settings, own[0]))
                skipped += _lost_guard(connection, source, own[0])
        return Proposed(
            pass_id=ended.work.id,
            lessons=drafted,
            skipped=skipped,
            usage=calls.usage(connection, ended.work.id),
            refusal=ended.work.refusal or drafting.refusal,
        )


def left_out(settings: Settings, product: str | None) -> list[Skipped]:
    """Says why each source with no lesson in use has none, and which guards were not proposed."""
    with registers(settings) as connection:
        found: list[Skipped] = []
        for source in _chosen(connection, None, product, None):
            if source.lessons and source.lessons[0].state in _UNDECIDED:
                found += _lost_guard(connection, source, source.lessons[0])
            elif not any(lesson.state == "applied" for lesson in source.lessons):
                planned = _plan(connection, settings, source, None, is_named=False)
                found += [planned] if isinstance(planned, Skipped) else []
        return found


def _chosen(
    connection: Connection, name: str | None, product: str | None, is_everywhere: bool | None
) -> list[Source]:
    scope = scope_of(connection, Filters(product=product))
    if name is None:
        return every_source(connection, scope, is_everywhere=is_everywhere)
    is_everywhere = bool(is_everywhere) if product else is_everywhere
    return [source_named(connection, name, product, is_everywhere=is_everywhere)]


def _plan(
    connection: Connection, settings: Settings, source: Source, file: Path | None, *, is_named: bool
) -> _Files | Skipped:
    """Returns the files to ask with, or why the source is not asked about."""
    cause = source.cause or why_no_lesson(source.lessons, source.defects, is_named=is_named)
    if cause := cause or (None if is_named else _why_declined(connection, source)):
        return _skipped(source, cause)
    try:
        files = _files_for(connection, settings, source, file)
        for each in files.written:
            each.with_rule("", "")  # refuses a broken block before a model is paid
    except Refusal as refusal:
        return _skipped(source, str(refusal), is_failure=True)
    for lesson in source.lessons:
        if (lesson.state, lesson.product, lesson.paths) != (
            "proposed",
            source.product,
            files.paths,
        ):
            continue
        if not files.written:
            return _skipped(source, f"{lesson.id} awaits a file: {lessons.how_to_place(lesson)}")
        if not approval_named(connection, settings, str(lesson.approval)).stale:
            awaits = f"{lesson.id} awaits you; `oko approvals show {lesson.approval}`"
            return _skipped(source, awaits)
    return files


def _files_for(
    connection: Connection, settings: Settings, source: Source, named: Path | None
) -> _Files:
    """Finds the source's files. One that was named for its last lesson is used again."""
    usual = _Files([], [])
    last = next((each for each in source.lessons if each.product == source.product), None)
    earlier = Path(last.path) if last and last.path and last.host == settings.host else None
    earlier = earlier if earlier and earlier.parent.is_dir() else None
    if not named:
        try:
            usual = _usual_files(connection, settings, source)
        except Refusal:
            if not earlier:
                raise
        named = None if earlier in [file.path for file in usual.read] else earlier
    return _Files([file := RuleFile.read(named)], [file]) if named else usual


def _usual_files(connection: Connection, settings: Settings, source: Source) -> _Files:
    with suppress(NotFound):
        if source.product is None:
            return _Files(found := user_files(settings), found)
        runtimes = {each.runtime for each in source.occasions}
        found = files_of(checkout_of(connection, settings, source.product), runtimes)
        return _Files(found[:1], found)
    return _Files([], [])


def _ask_about(connection: Connection, settings: Settings, source: Source, files: _Files) -> None:
    shown = source.occasions[: question.MOST_INCIDENTS]
    words = " ".join([source.title, *(each.title for each in shown)])
    # So that an answer whose proposal is outdated, or was decided, is not taken for a new one.
    outdated = [str(lesson.approval) for lesson in source.lessons if lesson.state != "ignored"]
    if declined := _declined(connection, source):
        outdated.append(str(declined.id))
    about = {
        "source": source.kind,
        "source_id": source.id,
        "title": source.title,
        "product": source.product,
        "incidents": [{"id": each.id, "event": each.event} for each in shown],
        "defects": source.defects,
        "host": settings.host,
        "paths": files.paths,
        "digests": [file.digest for file in files.written],
    }
    records.ask_about(
        connection,
        _QUESTION,
        source.key,
        product_named(connection, shown[0].product)[0],
        question.most_alike(_said_in(connection, files), words, _FILE_TOKENS),
        about,
        f" {digest(source.product or '', *files.paths, *source.defects, *outdated)}",
    )


def _said_in(connection: Connection, files: _Files) -> str:
    """The files' masked text, less the lines of lessons, which the judge is shown by their ids."""
    texts = []
    for file in files.read:
        rest = file
        for mark, rule in lessons.marked_in(connection, file.text):
            rest = rest.without_rule(mark, rule)
        texts.append(rest.text.removeprefix("\ufeff"))
    return storable(mask("\n".join(dict.fromkeys(texts)))).replace("\r\n", "\n")


def _declined(connection: Connection, source: Source) -> StoredJudgment | None:
    """The last answer about the source, if that gave it no lesson."""
    subject = subjects.find(connection, _QUESTION, source.key)
    if not subject or not subject.judgment_id:
        return None
    answer = judgments.get(connection, subject.judgment_id)
    return answer if answer.label in (question.NO_RULE, question.SAME_LESSON) else None


def _why_declined(connection: Connection, source: Source) -> str | None:
    """Words that answer, while it stands: until a new instance, or until its lesson has gone."""
    if not (answer := _declined(connection, source)):
        return None
    if {*source.defects} - {*subjects.about(connection, _QUESTION, source.key)["defects"]}:
        return None
    if answer.label == question.NO_RULE:
        return f"{answer.author} finds that no rule would help: {answer.details['reason']}"
    for lesson in lessons.newest_first(connection, Scope(), named=answer.details["sameAs"]):
        return f"{answer.author} finds that {lesson.id}, which is {lesson.state}, says it already"
    return None


def _lost_guard(connection: Connection, source: Source, lesson: StoredLesson) -> Iterator[Skipped]:
    if lesson.guard or not lesson.judgment_id:
        return
    details = judgments.get(connection, lesson.judgment_id).details
    cause = details.get("guardRefused")
    if guard := None if cause else details.get("guard"):
        cause = f"{guard['kind']} `{guard['pattern']}` would have missed most of its incidents"
    if cause:
        yield _skipped(source, f"{lesson.id} goes without the guard that was drafted: {cause}")


def _skipped(source: Source, cause: str, *, is_failure: bool = False) -> Skipped:
    shape = source.id if source.kind == SHAPE else None
    return Skipped(source.id, source.title, shape, cause, is_failure)
