"""Brama: typed decisions where labels are enough, and chat for the rest."""

import hashlib
import hmac
import json
import time
from functools import partial

from oko.fields import Record, fields_of, name_of
from oko.model import chat
from oko.model.brama_errors import failure_of
from oko.model.exchange import Call, Choice, Reply, Request
from oko.model.services import Brama
from oko.model.transport import Response, Transport

DECISIONS = "/v1/decisions"


class BramaClient:
    def __init__(self, service: Brama, reply_seconds: float) -> None:
        self._service = service
        self._transport = brama_transport(service, reply_seconds)

    @property
    def calls(self) -> list[Call]:
        return self._transport.calls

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

    def _decide(self, request: Request, choices: dict[str, Choice]) -> Reply:
        """Gives the choices the form of a chat answer, so that one validation serves both."""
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
            raise failure_of(self._service.origin, body, asked, response)
        return response


def brama_transport(service: Brama, reply_seconds: float) -> Transport:
    return Transport(service.origin, service.token, reply_seconds, partial(signature, service))


def signature(service: Brama, body: bytes) -> dict[str, str]:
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
