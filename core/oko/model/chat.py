"""The chat-completions wire format, as far as every service agrees on it."""

import json
import re

from oko.fields import Record, decoded_object, fields_of, text_of
from oko.model.exchange import ModelClient, Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong
from oko.model.transport import Response
from oko.text import one_line

PATH = "/v1/chat/completions"
_READY = {
    "type": "object",
    "properties": {"ready": {"type": "boolean"}},
    "required": ["ready"],
    "additionalProperties": False,
}
PROBE = Request(
    "probe",
    f"Answer in JSON, to this schema: {json.dumps(_READY, separators=(',', ':'))}",
    "Are you ready?",
    _READY,
    reply_tokens=10,
)
TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|request too large|prompt is too long"
    r"|input token count.{0,20} exceeds|exceeds the maximum length",
    re.IGNORECASE,
)

_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)


def body_of(request: Request, model: str) -> Record:
    """Builds the request, with no length or temperature: no spelling of them suits all services."""
    body: Record = {"model": model, "messages": request.messages}
    if request.schema:
        schema = {
            "name": request.question,
            "strict": True,
            "schema": request.grammar or request.schema,
        }
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def first_choice(response: Response) -> Record:
    choices = response.fields.get("choices")
    return fields_of(choices[0] if isinstance(choices, list) and choices else None)


def text_in(response: Response, request: Request, origin: str, model: str) -> str:
    """Returns the answer's text, or raises if it is missing, declined or unfinished."""
    choice, asked = first_choice(response), request.question
    if not choice:
        raise ServiceFailure(
            f"{origin} answered no chat completion: {response.excerpt}; "
            "check its address with `oko model-service show`"
        )
    message = fields_of(choice.get("message"))
    if declined := text_of(message.get("refusal")):
        raise ItemFailure(f"{model} declined the {asked}: {one_line(declined, 300)}")
    if (ending := choice.get("finish_reason")) in ("length", "content_filter", "error"):
        raise ItemFailure(f"{model} left the {asked} unfinished ({ending})")
    text = text_of(message.get("content"))
    if thinking := _THINKING.match(text):  # llama.cpp can leave the reasoning in front
        text = text[thinking.end() :]
    if text.strip() or not request.schema:
        return text
    # LM Studio can apply the schema to a reasoning model's reasoning, and leave the content empty.
    if decoded_object(reasoning := text_of(message.get("reasoning_content")).strip()):
        return reasoning
    # It also answers nothing when the prompt is too long.
    raise TooLong(f"{model} answered no JSON {asked}: the reply is empty")


def probe(client: ModelClient, name: str) -> None:
    """Makes one small call that is bound to a schema, and checks the answer as a question would."""
    try:
        text = client.ask(PROBE).text.strip()
    except ItemFailure:
        if client.calls[-1].status != 200:
            raise
        raise no_probe_answer(name, client.calls[-1].answered) from None
    if not isinstance((decoded_object(text) or {}).get("ready"), bool):
        fault = "put its answer in a code fence" if text.startswith("```") else "ignores the schema"
        raise ServiceFailure(
            f"{no_probe_answer(name, text)}; it {fault}, so choose a model that keeps to a JSON "
            "schema with `oko model-service set`"
        )


def no_probe_answer(name: str, response: str) -> ModelFailure:
    return ServiceFailure(f"{name} returned no usable probe answer: {one_line(response, 300)}")
