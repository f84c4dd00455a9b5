"""What must hold before a source counts as adopted, through the Lake or the built-in reader."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from oko.lake.command import PROGRAM, UPGRADE, LakeCommand
from oko.lake.discovery import Discovery
from oko.refusals import Refusal
from oko.text import counted

_UNTOUCHED = "nothing was adopted"


class LakeReceipt(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, frozen=True)

    status: Literal["adopted", "unchanged"]
    source_id: str
    runtime: str
    root: str
    data_dir: str
    candidate_files: NonNegativeInt
    pending_incomplete_lines: NonNegativeInt
    imported: NonNegativeInt
    unchanged: NonNegativeInt
    # Later Lakes leave these out: they refuse the whole root instead.
    conflicting: NonNegativeInt = 0
    rejected: NonNegativeInt = 0

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.imported + self.unchanged != self.candidate_files:
            raise ValueError("its counts of files do not add up")
        if (self.status == "unchanged") != (self.imported == 0):
            raise ValueError("its status contradicts its counts")
        return self


@dataclass
class Inspection:
    rejected: int = 0
    pending: int = 0
    unknown_types: Counter[str] = field(default_factory=Counter)


def adopt_into_lake(lake: LakeCommand, runtime: str, root: Path) -> LakeReceipt:
    printed = lake.ask("adopt", "--source", runtime, "--root", str(root))
    try:
        receipt = LakeReceipt.model_validate(printed)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(map(str, (*problem["loc"], problem["msg"].removeprefix("Value error, "))))
    else:
        if (receipt.runtime, Path(receipt.root).resolve()) == (runtime, root.resolve()):
            return receipt
        cause = "it names another source"
    raise Refusal(f"`{PROGRAM} adopt` printed an invalid receipt ({cause}); {UPGRADE}")


def inspect(found: Discovery, runtime: str, *, skip_malformed: bool) -> Inspection:
    """Reads every file through, so that a refusal comes before anything is stored."""
    if found.unread:
        raise Refusal(
            f"{found.unread[0].path} cannot be read: {found.unread[0].cause}; {_UNTOUCHED}"
        )
    if not found.files:
        raise Refusal(f"{found.roots[0]} contains no supported {runtime} transcript files")
    inspection, events = Inspection(), 0
    for file in found.files:
        try:
            transcript = file.open()
            events += sum(1 for _ in transcript.events())
        except (OSError, Refusal) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Refusal(f"{file.path} cannot be read: {cause}; {_UNTOUCHED}") from None
        tally = transcript.tally
        if tally.rejected and not skip_malformed:
            line, cause = tally.rejections[0]
            raise Refusal(
                f"{file.path}:{line}: {cause} ({counted(tally.rejected, 'bad line')} there), "
                f"so {_UNTOUCHED}; mend it, or pass --skip-malformed to set such lines aside"
            )
        inspection.rejected += tally.rejected
        inspection.pending += tally.pending
        inspection.unknown_types.update(tally.unknown_types)
    if not events:
        raise Refusal(f"{found.roots[0]} holds no {runtime} conversation, so {_UNTOUCHED}")
    return inspection
