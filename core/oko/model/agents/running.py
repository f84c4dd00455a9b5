"""One run of an agent program: in an empty folder, for a limited time, under a keeper."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from oko.fields import Record, decoded_object
from oko.text import one_line, storable

_KEEPER = Path(__file__).with_name("keeper.py")
_MOST_OUTPUT_BYTES = 8 * 2**20
FILES = "{files}"
"""Stands in an argument for the folder that holds an invocation's files."""


@dataclass(frozen=True)
class Invocation:
    arguments: Sequence[str]
    prompt: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of each file that the arguments name."""


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if its time ran out."""
    output: str
    errors: str

    @property
    def records(self) -> list[Record]:
        """The lines of its output that are JSON objects."""
        return [*filter(None, map(decoded_object, self.output.split("\n")))]

    @property
    def ending(self) -> str:
        """How it ended, and its last words."""
        said = one_line((self.errors.strip() or self.output)[-400:], 400) or "it printed nothing"
        return f"{'no end in time' if self.status is None else f'exit {self.status}'}: {said}"


def run(
    program: Path, invocation: Invocation, environment: Mapping[str, str], seconds: float
) -> Ran:
    # These files have no name, so no transcript text stays on disk whatever is killed.
    with (
        tempfile.TemporaryFile() as prompt,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        tempfile.TemporaryDirectory(prefix="oko-judge-") as folder,
    ):
        prompt.write(storable(invocation.prompt).encode())
        prompt.seek(0)
        for name, text in invocation.files.items():
            Path(folder, name).write_text(storable(text), "utf-8")
        (empty := Path(folder, "empty")).mkdir()
        command = [str(program), *(word.replace(FILES, folder) for word in invocation.arguments)]
        status = None
        # Leaving the block closes the keeper's standard input, and waits while it ends the program.
        with (
            subprocess.Popen(
                [sys.executable, "-P", _KEEPER, folder, str(prompt.fileno()), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                pass_fds=[prompt.fileno()],
                cwd=empty,
                env={**environment, "PWD": str(empty)},
                start_new_session=True,
            ) as keeper,
            suppress(subprocess.TimeoutExpired),
        ):
            status = keeper.wait(seconds)
        return Ran(status, _text_in(output), _text_in(errors))


def _text_in(file: IO[bytes]) -> str:
    file.seek(0)
    return storable(file.read(_MOST_OUTPUT_BYTES).decode(errors="replace"))
