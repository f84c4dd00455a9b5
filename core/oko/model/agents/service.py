"""What Claude Code and Codex have in common as judges: how one is found, started and asked."""

import json
import os
import re
import shutil
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from typing import ClassVar, Self

from oko.fields import Record, decoded_object, text_of
from oko.model import chat
from oko.model.agents.running import Invocation, Ran, run
from oko.model.agents.usage_limit import LimitReached, UsageLimit
from oko.model.exchange import Call, ModelClient, Reply, Request
from oko.model.failures import (
    ItemFailure,
    ModelFailure,
    ServiceFailure,
    TimedOut,
    TooLong,
    Wait,
)
from oko.model.gateway import CHECK_SECONDS, GatewayFailure, GatewayReport
from oko.model.services import Billing, DeclaredService
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line

# A strong model can think for minutes about a whole session, or a batch.
_REPLY_SECONDS = 600
_MODEL_NAME = re.compile(r"\w[\w.:/@\[\]-]*", re.ASCII)
# Oko's own secrets, and the marks of the agent session that Oko may have been started from.
_WITHHELD = re.compile(
    r"(?:OKO|BRAMA)_.*|CLAUDECODE|CLAUDE_PID|CLAUDE_CODE_(?:SESSION_ID|ENTRYPOINT|SSE_PORT)"
    r"|CODEX_(?:THREAD|SESSION)_ID|AI_AGENT"
)


@dataclass(frozen=True)
class AgentProgram(DeclaredService):
    program: Path
    """As it was found on PATH. Its links are not followed, since an upgrade repoints them."""
    search_path: str
    """The PATH that it was found on. A service unit's may lack the program, or its Node.js."""
    has_key: bool = field(default=False, kw_only=True, compare=False)
    """One of `key_variables` is set where it runs."""

    title: ClassVar[str]
    company: ClassVar[str]
    sign_in: ClassVar[str]
    """The command that signs the user in."""
    key_variables: ClassVar[tuple[str, ...]]
    """Each takes the place of the plan, if it is set."""
    unavoidable: ClassVar[str]
    """What cannot be turned off."""
    variables: ClassVar[dict[str, str]]

    required_fields = ("model", "program")
    most_calls = 3
    confirm_above_tokens = 200_000
    takes_batches = True

    def __post_init__(self) -> None:
        if self.model:
            self.check_model_name(self.model)

    @staticmethod
    def check_model_name(model: str) -> None:
        if not _MODEL_NAME.fullmatch(model):
            raise Refusal(f"--model takes a model's name, one word, got {one_line(model, 60)!r}")

    @classmethod
    def on_path(cls, settings: Settings) -> Self:
        """Finds the program, and starts nothing. It has no model until `ready` gives it one."""
        path = settings.environment.get("PATH", "")
        if found := shutil.which(cls.provider, path=path):
            return cls(cls.provider, "", Path(found).absolute(), path)
        raise Refusal(
            f"{cls.provider} is not on PATH; install {cls.title}, and sign in with `{cls.sign_in}`"
        )

    @classmethod
    def from_declaration(cls, fields: Record, context_tokens: int | None) -> Self:
        program, path = Path(fields["program"]), text_of(fields.get("searchPath"))
        return cls(cls.provider, fields["model"], program, path, context_tokens=context_tokens)

    def declaration(self) -> Record:
        return {"program": str(self.program), "searchPath": self.search_path}

    @property
    def billing(self) -> Billing:
        return "metered" if self.has_key else "plan"

    def in_environment(self, settings: Settings) -> Self:
        return replace(self, has_key=bool(self.stray_keys(settings)))

    @property
    def name(self) -> str:
        return f"{self.title} ({self.model})"

    @property
    def vendor(self) -> str:
        return self.company.lower()

    def client(self, settings: Settings) -> ModelClient:
        return _AgentClient(settings, self)

    def check(self, settings: Settings) -> GatewayReport:
        credentials = {"program": str(self.program), "bearer": "the program's own sign-in"}
        if keys := self.stray_keys(settings):
            credentials["bearer"] = f"{keys[0]}, which is billed instead of your plan"
        try:
            credentials["program"] = str(self._found(settings))
            self.require_sign_in(settings)
        except ModelFailure as refusal:
            failure = GatewayFailure(f"asking {self.provider}", True, None, str(refusal))
            return GatewayReport(None, credentials, gateway_failure=failure)
        return GatewayReport(None, credentials, bearer_accepted=True)

    def stray_keys(self, settings: Settings) -> list[str]:
        return [name for name in self.key_variables if settings.environment.get(name)]

    @abstractmethod
    def ready(self, settings: Settings, model: str | None) -> Self:
        """Returns the service with this model, or its default one. It asks no model."""

    @abstractmethod
    def require_sign_in(self, settings: Settings) -> None:
        """Raises a `ServiceFailure` unless the program says that it is signed in."""

    @abstractmethod
    def invocation(self, settings: Settings, request: Request) -> Invocation:
        """Returns how to ask, with nothing of the user's set-up and no text taken as a command."""

    @abstractmethod
    def reply_in(self, ran: Ran, request: Request, call: Call) -> Reply:
        """Gives the call its status and tokens, and returns the answer or raises its failure."""

    def run(
        self, settings: Settings, invocation: Invocation, seconds: float = CHECK_SECONDS
    ) -> Ran:
        inherited = {k: v for k, v in settings.environment.items() if not _WITHHELD.fullmatch(k)}
        environment = inherited | self.variables | {"PATH": self._path(settings)}
        try:
            return run(self._found(settings), invocation, environment, seconds)
        except OSError as error:
            raise ServiceFailure(
                f"{self.provider} could not be started: {error}; check the room in TMPDIR"
            ) from None

    def failure_of(self, status: int | None, said: str, question: str) -> ModelFailure:
        """Sorts an error that the program reports, by the HTTP status behind it if there is one."""
        cause = f"{self.provider} refused the {question}: {one_line(said, 400)}"
        if status == HTTPStatus.UNAUTHORIZED:
            return ServiceFailure(f"{cause}; sign in again with `{self.sign_in}`")
        if status and (status in (408, 429) or status >= 500):
            return Wait(cause)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or chat.TOO_LONG.search(said):
            return TooLong(cause)
        return ServiceFailure(
            f"{cause}; see that `{self.provider}` works by itself with {self.model}, "
            f"or name another with `oko model-service agent {self.provider} --model NAME`"
        )

    def signed_out(self) -> ServiceFailure:
        return ServiceFailure(f"{self.title} is not signed in; run `{self.sign_in}`")

    def broken(self, ran: Ran) -> ServiceFailure:
        return ServiceFailure(
            f"{self.provider} gave no output that Oko can read ({ran.ending}); "
            f"update {self.title} and Oko, or choose another judge with `oko model-service`"
        )

    def _path(self, settings: Settings) -> str:
        both = os.pathsep.join((settings.environment.get("PATH", ""), self.search_path))
        return os.pathsep.join(dict.fromkeys(filter(None, both.split(os.pathsep))))

    def _found(self, settings: Settings) -> Path:
        found = shutil.which(self.program) or shutil.which(self.provider, path=self._path(settings))
        if found is None:
            raise ServiceFailure(
                f"{self.program} is gone, and {self.provider} is not on PATH; "
                f"install {self.title}, and run `oko model-service agent {self.provider}` again"
            )
        return Path(found).absolute()


def schema_of(request: Request) -> str:
    """Returns the schema as JSON. Its title names the question, for which there is no flag."""
    return json.dumps({"title": request.question, **(request.schema or {})}, separators=(",", ":"))


def count_of(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None


class _AgentClient:
    def __init__(self, settings: Settings, service: AgentProgram) -> None:
        self._settings, self._service = settings, service
        self._limit = UsageLimit(settings, service)
        is_set = settings.environment.get("OKO_JUDGE_TIMEOUT", "").strip()
        self._seconds = settings.limits.reply_seconds if is_set else _REPLY_SECONDS
        self.calls: list[Call] = []

    def ask(self, request: Request) -> Reply:
        self._limit.check()
        return self._call(request)

    def probe(self) -> None:
        """Also asks while a usage limit stands, since the user may have raised it."""
        try:
            answer = self._call(chat.PROBE).text
        except ItemFailure as failure:
            answer = str(failure)
        if not isinstance((decoded_object(answer.strip()) or {}).get("ready"), bool):
            raise chat.no_probe_answer(self._service.name, answer)
        self._limit.forget()

    def _call(self, request: Request) -> Reply:
        service = self._service
        invocation = service.invocation(self._settings, request)
        ran = service.run(self._settings, invocation, self._seconds)
        sent = {
            "messages": replace(request, material=invocation.prompt).messages,
            "arguments": invocation.arguments,
            "schema": request.schema,
        }
        call = Call(service.provider, json.dumps(sent, ensure_ascii=False))
        call.answered = ran.output or ran.errors
        self.calls.append(call)
        if ran.status is None:
            raise TimedOut(
                f"{service.provider} did not finish the {request.question} in {self._seconds} s; "
                "raise OKO_JUDGE_TIMEOUT"
            )
        try:
            return service.reply_in(ran, request, call)
        except LimitReached as reached:
            raise self._limit.remember(reached) from None
        except ModelFailure:
            if call.status is None and call.is_estimated:  # no model was reached
                call.input_tokens = call.output_tokens = 0
            raise
