"""What the operator declares about supervision, and the standing that follows from it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oko.questions.definitions import load_definition
from oko.refusals import Refusal

LOWEST_STANDING = -(2**63)


@dataclass(frozen=True)
class Supervision:
    wait_pattern: re.Pattern[str]
    credit: dict[str, int]
    wording: dict[str, str]

    @classmethod
    def load(cls, home: Path) -> Self:
        declared = load_definition("supervision", home)
        try:
            pattern = re.compile(declared["wait_pattern"])
        except re.error as error:
            raise Refusal(
                f"wait_pattern in definitions/supervision.toml is no pattern: {error}"
            ) from None
        return cls(pattern, declared["credit"], declared["wording"])


def level_of(standing: int, charged_commits: int) -> str:
    if standing >= 0:
        return "neutral"
    return "concerned" if charged_commits == 1 and standing != LOWEST_STANDING else "frustrated"
