"""Reading a grown file from where the last read stopped."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import xxhash

from oko.fields import Record
from oko.lake.timeline import Repeats
from oko.lake.transcript import Progress, Transcript

_BLOCK_BYTES = 2**20


class Checkpoint(msgspec.Struct):
    progress: Progress
    repeats: Repeats


def directories_in(checkpoint: bytes | None) -> list[str]:
    """Lists where the session worked, up to the checkpoint."""
    if checkpoint is None:
        return []
    return [*msgspec.json.decode(checkpoint)["progress"]["directories"]]


def checksums(path: Path, sizes: list[int]) -> dict[int, bytes]:
    """Hashes the file's first bytes, for each of these sizes, in one pass."""
    found, running = {}, xxhash.xxh3_128()
    with path.open("rb", 0) as file:
        for size in sorted(sizes):
            while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
                running.update(block)
            found[size] = running.digest()
    return found


class Checkpoints:
    """Keeps the last place of a read at which another could take over."""

    def __init__(self, transcript: Transcript, last: bytes | None) -> None:
        """With `last`, the transcript is read from there."""
        self._transcript, self.last, self.repeats = transcript, last, Repeats()
        if last:
            checkpoint = msgspec.json.decode(last, type=Checkpoint)
            checkpoint.progress.tally.pending = 0  # an unfinished line is read again
            transcript.resume(checkpoint.progress)
            self.repeats = checkpoint.repeats

    def records(self) -> Iterator[tuple[int, Record]]:
        """Yields the transcript's records. Take each one's events before asking for the next."""
        transcript, reached = self._transcript, self._transcript.reached
        size, due, last_line = transcript.end, 0, 0
        for line, record in transcript.records():
            # The end may be no place to resume at. Places are kept ever closer to it, and are few.
            if size and reached.offset >= due and line > last_line and self._keep(line):
                due = size - (size - reached.offset) // 4
            last_line = line
            yield line, record
        if size and reached.line >= last_line:
            self._keep(reached.line + 1)

    def _keep(self, next_line: int) -> bool:
        transcript = self._transcript
        is_counted = any(line == next_line for line, _ in transcript.tally.rejections[-1:])
        if is_counted or not transcript.can_resume():
            return False
        self.last = msgspec.json.encode(Checkpoint(transcript.progress(), self.repeats))
        return True
