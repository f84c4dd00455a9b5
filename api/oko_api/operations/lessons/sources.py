"""What lessons are drafted from: serious defects, repeated shapes and standing preferences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from oko_actors.stages.lesson import lessons_from
from oko_api.operations.lessons.preferences import preference_named
from oko_api.operations.naming import defect_named, habit_named, shape_named
from oko_store.database import Connection
from oko_store.defects import defects, shapes
from oko_store.defects.shapes import ShapeEntry
from oko_store.lessons import incidents, preferences
from oko_store.lessons.incidents import Occasion
from oko_store.lessons.lessons import DEFECT, PREFERENCE, SHAPE, StoredLesson, shapes_with_any
from oko_store.lessons.preferences import Preference
from oko_store.scope import Scope

_IN_USE = ("applied", "proposed", "ignored")
_EXCLUDED = "its folder or repository is excluded"


@dataclass(frozen=True)
class Source:
    kind: str
    id: str
    title: str
    product: str | None
    """None if its lesson is to hold everywhere."""
    occasions: list[Occasion]
    lessons: list[StoredLesson]
    cause: str | None = None
    """Why it gets no lesson, whatever it has had."""

    @property
    def defects(self) -> list[str]:
        return [] if self.kind == PREFERENCE else [each.id for each in self.occasions]

    @property
    def key(self) -> str:
        """Its question's. They are asked in the order of these, so the serious come first."""
        is_habit = self.kind == SHAPE and self.product is None
        return f"rules-for-{'habit-' * is_habit}{self.id}"


def every_source(
    connection: Connection, scope: Scope, *, is_everywhere: bool | None
) -> list[Source]:
    """Lists the sources in scope. With `is_everywhere` None, each holds where it was seen."""
    found = [
        _serious(connection, defect_id)
        for defect_id in incidents.serious_defects(connection, scope.product)
    ]
    taken = {each.id for each in found if each.lessons or not each.cause}
    for entry in shapes.ranked(connection, scope, only_repeated=True):
        for shape in _shapes(connection, entry, is_everywhere):
            found.append(_less(shape, taken))
    found += (_preference(connection, each) for each in preferences.newest_first(connection, scope))
    return [_placed(each, is_everywhere) for each in found]


def source_named(
    connection: Connection, name: str, product: str | None, *, is_everywhere: bool | None
) -> Source:
    """Finds a source, which then need not be serious or repeated."""
    if name.startswith("defect-"):
        source = _defect(connection, defect_named(connection, name).id)
    elif name.startswith("preference-"):
        source = _preference(connection, preference_named(connection, name))
    else:
        finder = shape_named if is_everywhere is False else habit_named
        shape_id = finder(connection, name, product)
        found = _shapes(connection, shapes.whole_habit(connection, shape_id), is_everywhere)
        own = next((each for each in found if shape_id == each.id or not each.product), None)
        source = own or _shape(connection, shapes.ranked(connection, Scope(), shape_id)[0])
    return _placed(source, is_everywhere)


def _placed(source: Source, is_everywhere: bool | None) -> Source:
    """A lesson that is drafted again holds where the last one did, unless told otherwise."""
    if is_everywhere is None:
        is_everywhere = any(lesson.product is None for lesson in source.lessons[:1])
    return replace(source, product=None) if is_everywhere else source


def _defect(connection: Connection, defect_id: str) -> Source:
    defect, found = (
        defects.find(connection, defect_id),
        incidents.occasions(connection, [defect_id]),
    )
    assert defect is not None
    cause = None if found else _why_unseen(connection, [defect_id])
    if defect.state in ("dismissed", "withdrawn"):
        cause = f"it is {defect.state}"
    own = lessons_from(connection, DEFECT, defect_id)
    return Source(DEFECT, defect_id, defect.title, defect.product, found, own, cause)


def _serious(connection: Connection, defect_id: str) -> Source:
    source = _defect(connection, defect_id)
    if source.cause or source.lessons or not (shape_id := source.occasions[0].shape_id):
        return source
    for lesson in lessons_from(connection, SHAPE, shape_id):
        if lesson.state in _IN_USE:
            anyway = f"`oko lessons propose {defect_id}` asks for one of its own"
            return replace(source, cause=f"its mistake has {lesson.id}; {anyway}")
    return source


def _shapes(
    connection: Connection, habit: ShapeEntry, is_everywhere: bool | None
) -> Iterator[Source]:
    """Yields a habit as one source for everywhere, or as one for each of its products."""
    whole = _shape(connection, habit)
    products = {each.product for each in whole.occasions}
    ids = [each.id for each in habit.products] if habit.spans_products else [habit.id]
    drafted = shapes_with_any(connection, ids)
    earlier = {each.id: each for own in drafted for each in lessons_from(connection, SHAPE, own)}
    own = sorted(earlier.values(), key=lambda lesson: lesson.drafted_at, reverse=True)
    in_use = [lesson for lesson in own if lesson.state in _IN_USE]
    if is_everywhere is not False and any(lesson.product is None for lesson in in_use):
        whole, is_everywhere = _shape(connection, shapes.whole_habit(connection, habit.id)), True
    if is_everywhere is None:
        is_everywhere = len(products) > 1 and not in_use
    if is_everywhere:
        shape_id = next((each.source_id for each in in_use if each.source_id), habit.id)
        yield replace(whole, id=shape_id, product=None, lessons=own)
    elif len(ids) == 1:
        yield whole
    else:
        yield from (_shape(connection, shapes.ranked(connection, Scope(), each)[0]) for each in ids)


def _shape(connection: Connection, shape: ShapeEntry) -> Source:
    found = incidents.occasions(connection, shape.defects)
    cause = None if found else _why_unseen(connection, shape.defects)
    own = lessons_from(connection, SHAPE, shape.id)
    return Source(SHAPE, shape.id, shape.name, shape.product, found, own, cause)


def _less(shape: Source, taken: set[str]) -> Source:
    """Leaves out the instances that get a lesson of their own. The rest must still repeat."""
    rest = [each for each in shape.occasions if each.id not in taken]
    if shape.cause or len({each.session_id for each in rest}) > 1:
        return replace(shape, occasions=rest)
    if any(lesson.state in _IN_USE for lesson in shape.lessons):
        return shape
    serious = ", ".join(each.id for each in shape.occasions if each.id in taken)
    apart = f"apart from {serious}, for which a lesson is asked alone, " if serious else ""
    anyway = f"`oko lessons propose {shape.id}` asks anyway"
    cause = (
        f"{apart}fewer than two sessions of {shape.product or 'any repository'} show it; {anyway}"
    )
    return replace(shape, cause=cause)


def _preference(connection: Connection, stated: Preference) -> Source:
    found = incidents.occasions(connection, [stated.id])
    cause = None if found else _EXCLUDED
    if stated.state != "standing":
        cause = f"it is {stated.state}"
    own = lessons_from(connection, PREFERENCE, stated.id)
    return Source(PREFERENCE, stated.id, stated.rule, stated.product, found, own, cause)


def _why_unseen(connection: Connection, defect_ids: list[str]) -> str:
    if defects.may_be_sent(connection, defect_ids) != defect_ids:
        return _EXCLUDED
    return "no transcript shows it; `oko lessons add` takes a rule in your own words"
