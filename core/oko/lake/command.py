"""The `transcript-lake` command, in any of its versions."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from typing import Self

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line, storable

PROGRAM = "transcript-lake"
UPGRADE = "update Transcript Lake and try again"

_NEXT_STEPS = {
    "unknown command": UPGRADE,
    "record type": f"{UPGRADE}, or let `{PROGRAM} stream` read this root: it skips such records",
    "no source data was ingested": "mend or move the file that it names, and try again",
    "writer lock is held": "try again when that writer has finished",
    "selection was not changed": "try again; the rows that it stored are not repeated",
    "escaped its selected source root": "remove the link that leads out of the root",
    "SECRET_FORMATS is required": f"set that variable, or {UPGRADE}",
    "duckdb failed to start": "install the DuckDB command line, which the Lake queries with",
    **dict.fromkeys(
        ("root", "adoptable", "no supported", "no records accepted"),
        "`oko lake sources` lists the roots that can be adopted, with their files",
    ),
}


class LakeRefusal(Refusal):
    """The Lake's own refusal. What it printed first, if anything, is `printed`."""

    def __init__(self, verb: str, said: str, printed: object) -> None:
        steps = (step for fragment, step in _NEXT_STEPS.items() if fragment in said)
        step = next(steps, f"`{PROGRAM} status` shows the Lake's state")
        super().__init__(f"Transcript Lake refused `{verb}`: {said}; {step}")
        self.said, self.printed = said, printed


@dataclass(frozen=True)
class LakeCommand:
    program: str
    settings: Settings

    @classmethod
    def find(cls, settings: Settings) -> Self | None:
        program = shutil.which(PROGRAM, path=settings.environment.get("PATH"))
        return cls(program, settings) if program else None

    def ask(self, verb: str, *arguments: str) -> object:
        """Runs a verb and returns its JSON. No time limit: a large Lake can take minutes."""
        try:
            result = subprocess.run(
                [self.program, verb, *arguments, "--json"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self.settings.environment,
                check=False,
            )
        except OSError as error:
            raise Refusal(f"{self.program} does not run: {error.strerror}; reinstall it") from None
        try:
            printed = json.loads(result.stdout)
        except (ValueError, RecursionError):
            printed = None
        if result.returncode:
            raise LakeRefusal(verb, _error_in(result), printed)
        if printed is None:
            raise Refusal(f"`{PROGRAM} {verb}` printed no JSON; {UPGRADE}")
        return printed


def _error_in(result: subprocess.CompletedProcess[bytes]) -> str:
    """Picks the error out of standard error, which also holds warnings."""
    lines = result.stderr.decode(errors="replace").strip().splitlines()
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    said = (errors or lines or [f"it ended with status {result.returncode}"])[-1]
    return storable(one_line(said, 1000))
