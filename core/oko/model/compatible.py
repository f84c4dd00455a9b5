"""Any OpenAI-compatible chat-completions service."""

from oko.fields import Record, fields_of, text_of
from oko.model.compatible_errors import failure_of
from oko.model.declaration import Declaration
from oko.model.exchange import Reply, Request
from oko.model.failures import ItemFailure, ServiceFailure
from oko.model.transport import Response, Transport
from oko.text import one_line


class CompatibleClient:
    def __init__(self, declaration: Declaration, reply_seconds: float) -> None:
        self._declaration = declaration
        self._transport = Transport(
            declaration.origin, declaration.key, declaration.is_loopback, reply_seconds
        )

    def ask(self, request: Request) -> Reply:
        response = self._transport.post(chat_url(self._declaration.origin), self._body(request))
        choices = response.fields.get("choices")
        choice = fields_of(choices[0] if isinstance(choices, list) and choices else None)
        error = response.fields.get("error") or choice.get("error")
        if response.status != 200 or error:
            raise failure_of(self._declaration.origin, request.question, response, error)
        if not choice:
            raise ServiceFailure(
                f"{self._declaration.origin} answered no chat completion: {response.excerpt}; "
                "check --origin with `oko model-service show`"
            )
        return self._reply(request, response, choice)

    def _body(self, request: Request) -> Record:
        """No length and no temperature: there is no spelling of either that all services take."""
        schema = {"name": request.question, "strict": True, "schema": request.schema}
        return {
            "model": self._declaration.model,
            "messages": [
                {"role": "system", "content": request.instructions},
                {"role": "user", "content": request.material},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }

    def _reply(self, request: Request, response: Response, choice: Record) -> Reply:
        model, message = self._declaration.model, fields_of(choice.get("message"))
        if declined := text_of(message.get("refusal")):
            raise ItemFailure(f"{model} declined the {request.question}: {one_line(declined, 300)}")
        if (ending := choice.get("finish_reason")) in ("length", "content_filter", "error"):
            raise ItemFailure(f"{model} left the {request.question} unfinished ({ending})")
        usage = fields_of(response.fields.get("usage"))
        return Reply(
            text=self._transport.redact(text_of(message.get("content"))),
            model=model,
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )


def chat_url(origin: str) -> str:
    """Vendors' base URLs already end in `/v1`, and people paste the whole address too."""
    base = origin.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    return f"{base}/v1/chat/completions"


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
