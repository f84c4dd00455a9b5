"""A script that refuses what Brama refuses."""

import hashlib
import hmac
import json
import time
from dataclasses import dataclass

from support.model_server import Http
from support.scripted_judge import good_judge

TOKEN, SECRET = "brama-token-0123456789", "agent-secret-0123456789"

_DECISION_ALIASES = {"decision-model", "best-decision-model"}
_CHAT_FIELDS = {"model", "messages", "max_tokens", "temperature", "tools", "tool_choice", "stream"}


def error(status, code, retryable=False, message="refused"):
    return Http(status, {"error": {"message": message, "code": code, "retryable": retryable}})


def settings(server, **others):
    return {"BRAMA_URL": server.origin, "BRAMA_TOKEN": TOKEN, **others}


@dataclass
class Brama:
    judge: object = good_judge
    is_bound: bool = True
    """Whether the bearer is bound to an agent, and so needs no signature."""
    has_decisions: bool = True
    has_schemas: bool = True
    is_ready: bool = True

    def __call__(self, call):
        if call.path == "/readyz":
            report = {"ready": self.is_ready, "reason": None if self.is_ready else "sign-in failed"}
            return Http(200 if self.is_ready else 503, report)
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return error(401, "unauthenticated")
        if "x-agent-id" in call.headers:
            if not _is_well_signed(call):
                return error(401, "unauthenticated")
        elif not self.is_bound and call.body.get("model", "").startswith("best"):
            return error(401, "unauthenticated")
        if call.path == "/v1/models":
            return Http(200, {"object": "list", "data": [{"id": "best"}]})
        if call.path == "/v1/decisions" and self.has_decisions:
            return self._decide(call)
        return self._chat(call) if call.path == "/v1/chat/completions" else Http(404)

    def _decide(self, call):
        body = call.body
        if set(body) != {"model", "state", "questions"} or body["model"] not in _DECISION_ALIASES:
            return error(400, "invalid_request")
        if not (body["state"].strip() and all(map(_is_question, body["questions"].values()))):
            return error(400, "invalid_request")
        given = self.judge(call)
        if isinstance(given, Http):
            return given
        answers = {
            key: {"noul": 0.9} if asked["type"] == "noul" else {"choice": given[key]}
            for key, asked in body["questions"].items()
        }
        usage = {"input_tokens": 120, "output_tokens": 40}
        answers = {key: answer | {"confidence": 0.8} for key, answer in answers.items()}
        return Http(200, {"route": "acme/m1", "answers": answers, "usage": usage})

    def _chat(self, call):
        body = call.body
        known = _CHAT_FIELDS | ({"response_format"} if self.has_schemas else set())
        for unknown in set(body) - known:
            return error(400, "invalid_request", message=f"invalid JSON: unknown field `{unknown}`")
        if not (body["model"] in ("best", "any") or "/" in body["model"]):
            return error(400, "invalid_request")
        if (form := body.get("response_format")) and not _is_schema_form(form):
            return error(400, "invalid_request")
        given = self.judge(call)
        if isinstance(given, Http):
            return given
        if form and not isinstance(given, dict):
            return error(502, "provider_failure", message=f"not one JSON object: {given}")
        message = {"role": "assistant", "content": json.dumps(given) if form else given}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return Http(200, {"model": body["model"], "choices": choices, "usage": None})


def _is_well_signed(call):
    agent, moment = call.headers["x-agent-id"], call.headers["x-agent-timestamp"]
    digest = hashlib.sha256(call.sent).hexdigest() if call.sent else ""
    right = hmac.new(SECRET.encode(), f"{agent}:{moment}:{digest}".encode(), "sha256").hexdigest()
    return call.headers["x-agent-signature"] == right and abs(time.time() - int(moment)) < 300


def _is_question(asked):
    if asked["type"] == "noul":
        return set(asked) == {"type", "instructions"}
    return set(asked) == {"type", "instructions", "criteria"} and len(asked["criteria"]) > 1


def _is_schema_form(form):
    return (
        set(form) == {"type", "json_schema"}
        and form["type"] == "json_schema"
        and set(form["json_schema"]) <= {"name", "strict", "schema"}
        and form["json_schema"].get("strict", True)
    )
