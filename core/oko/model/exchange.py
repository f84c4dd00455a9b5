"""What is sent to a model and what comes back, whichever service carries it."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

Schema = dict[str, Any]

# Cautious for English prose and code, and about right for other scripts.
BYTES_PER_TOKEN = 3.5


def estimate_tokens(text: str) -> int:
    return int(len(text.encode()) / BYTES_PER_TOKEN) + 1


@dataclass(frozen=True)
class Request:
    question: str
    instructions: str
    """The same for every subject, and sent first, so that services can cache it."""
    material: str
    schema: Schema

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.instructions + self.material + json.dumps(self.schema))


@dataclass(frozen=True)
class Reply:
    text: str
    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None


class ModelClient(Protocol):
    def ask(self, request: Request) -> Reply:
        """Makes one call. Raises a `ModelFailure` unless the service gave a whole answer."""
