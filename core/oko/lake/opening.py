"""What the start of a transcript shows, at a cost that does not follow the file's size."""

from dataclasses import dataclass
from itertools import islice

from oko.events import Sender
from oko.lake.transcript import Transcript

_RECORDS = 60


@dataclass(frozen=True)
class Opening:
    session_key: str
    is_subagent: bool
    has_message: bool
    """Whether the operator is seen to speak."""
    directories: list[str]
    remote: str | None


def read_opening(transcript: Transcript) -> Opening:
    senders = {event.sender for event in transcript.events(islice(transcript.records(), _RECORDS))}
    return Opening(
        transcript.session_key,
        transcript.is_subagent,
        Sender.OPERATOR in senders,
        transcript.every_directory(),
        transcript.remote,
    )
