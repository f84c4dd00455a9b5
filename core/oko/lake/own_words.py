"""Words that the operator gave to Oko itself, as a session, so that they can be cited."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from oko.events import Event, EventType, Sender
from oko.fields import Record
from oko.lake.transcript import Transcript

OWN_RUNTIME = "oko"


class OwnWords(Transcript):
    runtime = OWN_RUNTIME

    def __init__(self, session_id: str, words: str, at: datetime, question: str = "") -> None:
        self._id, self._words, self._question, self.at = session_id, words, question, at
        super().__init__(Path(f"{OWN_RUNTIME}:{session_id}"))

    def identify(self) -> str:
        return self._id

    def records(self) -> Iterable[tuple[int, Record]]:
        return [(1, {})]

    def read(self, line: int, record: Record) -> Iterable[Event]:
        if text := self._question:
            yield Event(
                line=line, type=EventType.ASSISTANT, sender=Sender.AGENT, text=text, at=self.at
            )
        yield Event(line=line, sender=Sender.OPERATOR, text=self._words, at=self.at)
