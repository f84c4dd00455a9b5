"""Recording a judge's answers about the demo's sessions, and replaying them.

Neither can be declared. Each is in force only in a home that the demo has laid out for it.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from oko.model.exchange import Call, ModelClient, Reply, Request
from oko.model.failures import ServiceFailure
from oko.model.gateway import GatewayReport
from oko.model.services import Billing, Service
from oko.refusals import Refusal
from oko.settings import Settings

REPLAYED, RECORDED = "answers-to-replay.jsonl", "answers-recorded.jsonl"
"""The files in the demo's home that answers are read from, and written to."""
EMPTY_USER_HOME = "user"
"""The folder in the demo's home that stands for the user's during a replay."""

_ADVICE = (
    "plain `oko demo` asks a live judge; in a checkout, `python scripts/record_demo.py` "
    "records the answers again"
)


@dataclass(frozen=True)
class RecordedAnswer:
    question: str
    prompt: str
    """A digest of all that the model was shown."""
    model: str
    text: str


def read_answers(path: Path) -> dict[str, RecordedAnswer]:
    """Returns the last answer to each prompt."""
    try:
        found = [RecordedAnswer(**json.loads(line)) for line in path.read_bytes().splitlines()]
    except (OSError, ValueError, TypeError):
        found = []
    if not found:
        raise Refusal(f"{path} is not a recording of answers; {_ADVICE}")
    return {answer.prompt: answer for answer in found}


def in_demo(settings: Settings, chosen: Service | None) -> Service | None:
    """Returns the judge of a demo that replays or records, and anywhere else the chosen one."""
    replayed, recorded = settings.home / REPLAYED, settings.home / RECORDED
    # With the user's own home, a command that is pointed at the demo's would find real sessions.
    if settings.user_home == settings.home / EMPTY_USER_HOME and replayed.exists():
        answers = read_answers(replayed)
        models = ", ".join(sorted({answer.model for answer in answers.values()}))
        return Replay(Replay.provider, models, answers)
    if chosen and recorded.exists():
        return Recorder(chosen.origin, chosen.model, chosen, recorded)
    return chosen


@dataclass(frozen=True)
class Replay(Service):
    """Gives each prompt the answer that was recorded for exactly that prompt."""

    answers: dict[str, RecordedAnswer] = field(repr=False, hash=False)

    provider = "recording"

    @property
    def billing(self) -> Billing:
        return "free"

    def client(self, settings: Settings) -> ModelClient:
        return _ReplayClient(self.answers)

    def check(self, settings: Settings) -> GatewayReport:
        return GatewayReport(None, {"bearer": "none is needed"}, bearer_accepted=True)


@dataclass(frozen=True)
class Recorder(Service):
    """Asks another service, and keeps its answers.

    It takes on none of that service's limits, so that its prompts are those of a replay.
    """

    source: Service
    path: Path

    provider = "recorder"

    @property
    def billing(self) -> Billing:
        return self.source.billing

    def client(self, settings: Settings) -> ModelClient:
        return _RecordingClient(self.source.client(settings), self.path)

    def check(self, settings: Settings) -> GatewayReport:
        return self.source.check(settings)


@dataclass(frozen=True)
class _ReplayClient:
    answers: dict[str, RecordedAnswer]
    calls: list[Call] = field(default_factory=list)
    """Stays empty, since nothing is sent or paid for."""

    def ask(self, request: Request) -> Reply:
        if answer := self.answers.get(_digest(request)):
            return Reply(answer.text, f"{answer.model} (recorded)", 0, 0)
        raise ServiceFailure(
            f"the recording has no answer to this {request.question} prompt; {_ADVICE}"
        )

    def probe(self) -> None:
        raise ServiceFailure("a recording answers only about the demo's sessions")


@dataclass(frozen=True)
class _RecordingClient:
    source: ModelClient
    path: Path

    @property
    def calls(self) -> list[Call]:
        return self.source.calls

    def ask(self, request: Request) -> Reply:
        reply = self.source.ask(request)
        answer = RecordedAnswer(request.question, _digest(request), reply.model, reply.text)
        # One unbuffered append, so that the lines of several threads cannot mix.
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps(vars(answer)).encode() + b"\n")
        return reply

    def probe(self) -> None:
        self.source.probe()


def _digest(request: Request) -> str:
    return hashlib.sha256(json.dumps(request.messages).encode()).hexdigest()[:24]
