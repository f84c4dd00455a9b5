"""What Brama's refusal means. Its `retryable` field, not the status, says whether waiting helps."""

import json

from oko.fields import Record, fields_of, text_of
from oko.model.compatible_errors import TOO_LONG
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.transport import Response

_OLDER_STATE_BYTES = 131_072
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


def failure_of(origin: str, sent: Record, asked: str, response: Response) -> ModelFailure:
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
    if code in ("provider_failure", "decision_contract_violated"):
        return ItemFailure(cause)
    return ServiceFailure(f"{cause}; {_GUIDANCE[code]}" if code in _GUIDANCE else cause)


def _is_too_long(sent: Record, status: int, code: str, message: str) -> bool:
    if status == 413 or code == "context_length_exceeded":
        return True
    if code == "provider_failure":  # how most providers' overflow arrives
        return bool(TOO_LONG.search(message))
    state = json.dumps(sent.get("state"), ensure_ascii=False).encode()
    return status == 400 and len(state) > _OLDER_STATE_BYTES
