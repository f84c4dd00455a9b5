"""Loading what each question needs to see about a message."""

from collections.abc import Callable

from oko.questions.reading import Reading, ReadingContext
from oko.questions.reflection import Reflection, ReflectionContext
from oko_store import defects, events, turns
from oko_store.database import Connection


def _reading(connection: Connection, message_id: str) -> ReadingContext:
    spot = turns.spot_of(connection, message_id)
    message = events.load(connection, spot.event_id)
    return ReadingContext(message, turns.previous_answer(connection, spot))


def _reflection(connection: Connection, message_id: str) -> ReflectionContext:
    spot = turns.spot_of(connection, message_id)
    request, before = turns.before(connection, spot)
    return ReflectionContext(
        request=request,
        before=before,
        message=events.load(connection, spot.event_id),
        after=turns.after(connection, spot),
        recent_defects=defects.recent_titles(connection, message_id),
    )


LOADERS: dict[str, Callable[[Connection, str], object]] = {
    Reading.name: _reading,
    Reflection.name: _reflection,
}
