"""Claude Code as the judge, through `claude -p`."""

import json
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import ClassVar, Self

from oko.fields import Record, decoded_object, fields_of, name_of, text_of
from oko.model.agents.running import FILES, Invocation, Ran
from oko.model.agents.service import AgentProgram, count_of, schema_of
from oko.model.agents.usage_limit import LimitReached
from oko.model.exchange import Call, Reply, Request
from oko.model.failures import ItemFailure, ModelFailure, TooLong
from oko.settings import Settings
from oko.text import one_line
from oko.times import recorded_time

# The review needs a strong model, and the alias follows each new release.
_DEFAULT_MODEL = "opus"
# Not `--bare`, which ignores a subscription's sign-in.
_ARGUMENTS = (
    *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--system-prompt-file", f"{FILES}/instructions.txt"),
    # Only this format gives the time at which a limit resets as a number.
    *("--output-format", "stream-json", "--verbose"),
)


@dataclass(frozen=True)
class Claude(AgentProgram):
    provider = "claude"
    title, company, sign_in = "Claude Code", "Anthropic", "claude auth login"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    unavoidable = (
        "it adds a few lines on the date and your system to each call, updates its own state "
        "files, and obeys your organisation's managed settings"
    )
    variables: ClassVar = {
        # Without this, an `@path` in the prompt sends that file, even with no tools.
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # It would write each whole prompt to the cache, at twice the price, and none comes again.
        "DISABLE_PROMPT_CACHING": "1",
        # Oko waits and asks again itself, within the fleet's limits.
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "MAX_STRUCTURED_OUTPUT_RETRIES": "1",
    }

    def ready(self, settings: Settings, model: str | None) -> Self:
        return replace(self, model=model or _DEFAULT_MODEL)

    def require_sign_in(self, settings: Settings) -> None:
        ran = self.run(settings, Invocation(("auth", "status")))
        is_signed_in = (decoded_object(ran.output.strip()) or {}).get("loggedIn")
        if not is_signed_in:
            raise self.broken(ran) if is_signed_in is None else self.signed_out()

    def invocation(self, settings: Settings, request: Request) -> Invocation:
        arguments = [*_ARGUMENTS, "--model", self.model]
        arguments += ["--json-schema", schema_of(request)] if request.schema else []
        # A prompt that opens with a slash is taken for a command, and reaches no model.
        opening = "The message:\n" * request.material.lstrip().startswith("/")
        files = {"instructions.txt": request.instructions or "Answer the message."}
        return Invocation(arguments, opening + request.material, files)

    def reply_in(self, ran: Ran, request: Request, call: Call) -> Reply:
        last = {text_of(record.get("type")): record for record in ran.records}
        if not (result := last.get("result")):
            raise self.broken(ran)
        call.answered = json.dumps(result, ensure_ascii=False)
        _count_tokens(call, fields_of(result.get("modelUsage")))
        if result.get("is_error"):  # its `subtype` is "success" even then
            raise self._failure(result, last.get("rate_limit_event", {}), request, call)
        call.status = HTTPStatus.OK
        model = (
            name_of(fields_of(last.get("assistant", {}).get("message")).get("model")) or self.model
        )
        answer = result.get("structured_output")
        text = text_of(result.get("result"))
        text = text if answer is None else json.dumps(answer, ensure_ascii=False)
        return Reply(text, model, call.input_tokens, call.output_tokens)

    def _failure(self, result: Record, limit: Record, request: Request, call: Call) -> ModelFailure:
        said = one_line(text_of(result.get("result")) or str(result.get("errors")), 400)
        call.status = count_of(result.get("api_error_status"))
        if result.get("api_error") == "no_credential":
            return self.signed_out()
        if result.get("api_error") == "usage_limit_reached":
            resets_at = fields_of(limit.get("rate_limit_info")).get("resetsAt")
            return LimitReached(said, recorded_time(resets_at))
        if result.get("terminal_reason") == "prompt_too_long":
            return TooLong(f"the {request.question} is too long for {self.model}: {said}")
        if call.status is None and call.output_tokens:  # a broken schema, or a cut or declined one
            call.status = HTTPStatus.OK
            return ItemFailure(f"{self.model} answered no usable {request.question}: {said}")
        return self.failure_of(call.status, said, request.question)


def _count_tokens(call: Call, by_model: Record) -> None:
    """Sums the counts of each model. The result's own `usage` leaves out a refused answer."""

    def total(name: str) -> int:
        return sum(count_of(fields_of(usage).get(name)) or 0 for usage in by_model.values())

    if by_model:
        call.cache_read_tokens = total("cacheReadInputTokens")
        call.cache_write_tokens = total("cacheCreationInputTokens")
        call.input_tokens = total("inputTokens") + call.cache_read_tokens + call.cache_write_tokens
        call.output_tokens, call.reasoning_tokens = total("outputTokens"), total("thinkingTokens")
