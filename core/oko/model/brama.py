"""Brama: typed decisions where labels are enough, and chat for the rest."""

import hashlib
import hmac
import json
import re
import time
from dataclasses import dataclass, field
from functools import partial

from oko.fields import Record, fields_of, name_of, text_of
from oko.model import chat
from oko.model.exchange import Choice, ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.gateway import CHECK_SECONDS, GatewayReport, check_bearer, fetch
from oko.model.origins import check_origin, is_one_word
from oko.model.services import Service
from oko.model.sorting import account_advice
from oko.model.transport import Response, Transport
from oko.refusals import Refusal
from oko.settings import Settings

DECISIONS = "/v1/decisions"
DECISION_ALIAS = "decision-model"

_READINESS = ("ready", "reason", "degraded", "operator_action_required", "model")
_OLDER_STATE_BYTES = 131_072
_PROVIDER_REFUSES = re.compile(r"\b40[1-4]\b|unauthori[sz]ed|forbidden", re.IGNORECASE)
_UPGRADE = "upgrade Brama, or choose another service with `oko model-service set`"
_GUIDANCE = {
    "unauthenticated": "check BRAMA_TOKEN, OKO_MODEL_AGENT_AUTH_SECRET and this machine's clock",
    "forbidden": "this bearer or agent may not use that alias; ask Brama's operator",
    "entitlement_required": "that alias needs an entitlement; ask Brama's operator",
    "credential_unauthorized": "Brama's operator must restore the route's grant or account",
    "subscription_reauthorization_required": "sign the subscription in again at Brama",
    "provider_quota_exhausted": "the route's provider is out of quota",
    "alias_unserviceable": "Brama's operator must give that alias a route",
    "invalid_request": "check OKO_BRAMA_CHAT_ALIAS and OKO_BRAMA_DECISION_ALIAS",
}


@dataclass(frozen=True)
class Brama(Service):
    """A Brama gateway. `model` is the alias for chat."""

    token: str = field(repr=False)
    agent_id: str = "oko"
    agent_secret: str = field(default="", repr=False)
    decision_alias: str = DECISION_ALIAS

    provider = "brama"

    @property
    def asked(self) -> str:
        return f"Brama's {self.decision_alias} and {self.model}"

    def client(self, settings: Settings) -> ModelClient:
        return BramaClient(self, settings.limits.reply_seconds)

    def check(self, settings: Settings) -> GatewayReport:
        transport = _transport(self, CHECK_SECONDS)
        signs = f"as {self.agent_id}" if self.agent_secret else "none"
        report = check_bearer(transport, {"bearer": "read from BRAMA_TOKEN", "signature": signs})
        observed, failure = fetch(transport, "/readyz", "ready")
        report.readiness = {key: observed[key] for key in _READINESS if key in observed} or None
        report.gateway_failure = report.gateway_failure or failure
        return report


def brama_at(settings: Settings, router: str | None = None) -> Brama | None:
    """Returns the Brama at `router`, else the one at BRAMA_URL, else None."""

    def setting(name: str, default: str = "") -> str:
        return settings.environment.get(name, "").strip() or default

    origin = (setting("BRAMA_URL") if router is None else router).rstrip("/")
    if not origin and router is None:
        return None
    check_origin(
        origin,
        "BRAMA_URL" if router is None else "--router",
        allows_http=setting("OKO_BRAMA_ALLOW_HTTP") == "1",
        allowed_by="OKO_BRAMA_ALLOW_HTTP=1",
    )
    agent_id = setting("OKO_MODEL_AGENT_ID", "oko")
    for name, value in (("BRAMA_TOKEN", setting("BRAMA_TOKEN")), ("OKO_MODEL_AGENT_ID", agent_id)):
        if not is_one_word(value):
            problem = "must be one word of printable ASCII" if value else "is not set"
            raise Refusal(f"{name} {problem}; Brama at {origin} needs it")
    return Brama(
        origin=origin,
        model=setting("OKO_BRAMA_CHAT_ALIAS", "best"),
        token=setting("BRAMA_TOKEN"),
        agent_id=agent_id,
        agent_secret=setting("OKO_MODEL_AGENT_AUTH_SECRET"),
        decision_alias=setting("OKO_BRAMA_DECISION_ALIAS", DECISION_ALIAS),
    )


class BramaClient:
    def __init__(self, service: Brama, reply_seconds: float) -> None:
        self._service = service
        self._transport = _transport(service, reply_seconds)
        self.calls = self._transport.calls

    def ask(self, request: Request) -> Reply:
        if request.choices:
            return self._decide(request, request.choices)
        origin, alias = self._service.origin, self._service.model
        response = self._post(chat.PATH, chat.body_of(request, alias), request.question)
        # A cut answer also ends in `stop`; it shows only when its JSON does not parse.
        text = chat.text_in(response, request, origin, alias)
        return self._transport.reply(text, name_of(response.fields.get("model")) or alias)

    def probe(self) -> None:
        ready = {"type": "noul", "instructions": "Is the state a readable sentence?"}
        response = self._decision("Oko is probing its judge.", {"ready": ready}, "probe")
        chance = fields_of(fields_of(response.fields.get("answers")).get("ready")).get("noul")
        if not (isinstance(chance, int | float) and type(chance) is not bool and 0 <= chance <= 1):
            raise chat.no_probe_answer(self._service.name, response.text)
        chat.probe(self, self._service.name)

    def _decide(self, request: Request, choices: dict[str, Choice]) -> Reply:
        """Asks for typed decisions, and returns them as a chat answer for the same validation."""
        questions = {key: {"type": "choice", **vars(choice)} for key, choice in choices.items()}
        response = self._decision(request.material, questions, request.question)
        answers = fields_of(response.fields.get("answers"))
        chosen = {key: fields_of(answers.get(key)).get("choice") for key in choices}
        chosen["confidence"] = fields_of(answers.get(next(iter(choices)))).get("confidence")
        route = name_of(response.fields.get("route")) or self._service.decision_alias
        return self._transport.reply(json.dumps(chosen) if answers else response.text, route)

    def _decision(self, state: str, questions: Record, asked: str) -> Response:
        body = {"model": self._service.decision_alias, "state": state, "questions": questions}
        return self._post(DECISIONS, body, asked)

    def _post(self, path: str, body: Record, asked: str) -> Response:
        response = self._transport.post(path, body)
        if response.status != 200:
            raise _failure_of(self._service.origin, body, asked, response)
        return response


def _transport(service: Brama, reply_seconds: float) -> Transport:
    return Transport(service.origin, service.token, reply_seconds, partial(signature, service))


def signature(service: Brama, body: bytes) -> dict[str, str]:
    """Returns the headers that sign this body as the agent, or none if it has no secret."""
    if not service.agent_secret:
        return {}
    now, digest = str(int(time.time())), hashlib.sha256(body).hexdigest() if body else ""
    signed = f"{service.agent_id}:{now}:{digest}".encode()
    secret = service.agent_secret.encode("utf-8", "surrogateescape")
    return {
        "x-agent-id": service.agent_id,
        "x-agent-timestamp": now,
        "x-agent-signature": hmac.new(secret, signed, "sha256").hexdigest(),
    }


def _failure_of(origin: str, sent: Record, asked: str, response: Response) -> ModelFailure:
    """Sorts a refusal. Its `retryable` field, not the status, says whether waiting helps."""
    status, error = response.status, fields_of(response.fields.get("error"))
    code, message = text_of(error.get("code")), text_of(error.get("message"))
    cause = (
        f"{sent['model']} refused the {asked} with HTTP {status}: {response.excerpt} "
        f"(Brama at {origin})"
    )
    if "state" in sent and status in (404, 405):
        return ServiceFailure(f"{cause}; this Brama is too old to make decisions: {_UPGRADE}")
    if status == 400 and "unknown field" in message and "response_format" in message:
        return ServiceFailure(f"{cause}; this Brama is too old to take a schema: {_UPGRADE}")
    # With no envelope, it is a proxy in front of Brama that answers.
    if error.get("retryable", status in (429, 502, 503, 504)) is True:
        return Wait(cause)
    if _is_too_long(sent, status, code, message):
        return TooLong(cause)
    # The provider's own 401 and 403 arrive under this code. The message can hold a model's words,
    # so a control call decides.
    if code == "provider_failure" and (
        _PROVIDER_REFUSES.search(message) or account_advice(message)
    ):
        return ServiceFailure(f"{cause}; Brama's operator must check the route's key and model")
    if code in ("provider_failure", "decision_contract_violated"):
        return ItemFailure(cause)
    return ServiceFailure(f"{cause}; {_GUIDANCE[code]}" if code in _GUIDANCE else cause)


def _is_too_long(sent: Record, status: int, code: str, message: str) -> bool:
    if status == 413 or code == "context_length_exceeded":
        return True
    if code == "provider_failure":  # how most providers' overflow arrives
        return bool(chat.TOO_LONG.search(message))
    state = json.dumps(sent.get("state"), ensure_ascii=False).encode()
    return status == 400 and len(state) > _OLDER_STATE_BYTES
