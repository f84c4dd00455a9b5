"""Codex as the judge, through `codex exec`."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from itertools import chain, count
from typing import ClassVar, Self

from oko.fields import Record, decoded_object, fields_of, text_of
from oko.model.agents.running import FILES, Invocation, Ran
from oko.model.agents.service import AgentProgram, count_of, schema_of
from oko.model.agents.usage_limit import LimitReached
from oko.model.exchange import Call, Reply, Request
from oko.model.failures import ModelFailure, ServiceFailure, Wait
from oko.settings import Settings
from oko.text import one_line

_FEATURES_OFF = (
    *("hooks", "shell_tool", "unified_exec", "apps", "plugins", "goals", "view_image"),
    *("image_generation", "sleep_tool", "tool_suggest", "shell_snapshot", "memories"),
    "unbounded_connection_retries",
)
_SETTINGS = (
    f"model_instructions_file={FILES}/instructions.txt",
    f"model_catalog_json={FILES}/catalogue.json",
    *("project_doc_max_bytes=0", "approval_policy=never", "web_search=disabled"),
    *("analytics.enabled=false", "agents.enabled=false"),
    *("include_permissions_instructions=false", "include_environment_context=false"),
    *("skills.include_instructions=false", "skills.bundled.enabled=false"),
    "model_reasoning_effort=medium",  # its strongest models default to low
    "tools.experimental_request_user_input.enabled=false",
    # Not `--disable`, which refuses a feature that a later version has dropped.
    *(f"features.{feature}=false" for feature in _FEATURES_OFF),
)
_ARGUMENTS = (
    *("exec", "--json", "--ephemeral", "--ignore-user-config", "--ignore-rules"),
    *("--skip-git-repo-check", "-s", "read-only"),
    *(word for setting in _SETTINGS for word in ("-c", setting)),
)
# No flag removes the tools that a model's entry in the catalogue gives it.
_NO_TOOLS: Record = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_TOOL_ITEMS = (
    *("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"),
)

_MENTION = re.compile(r"\$(?=[\w:-])")
_STATUS = re.compile(r'status"?:? ?([45]\d\d)\b')
_LIMIT = re.compile(r"usage limit|out of credits|spend cap", re.IGNORECASE)
_OUTAGE = re.compile(r"high demand|at capacity|rate limit|stream disconnected", re.IGNORECASE)
_RESET = re.compile(r"again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)")


@dataclass(frozen=True)
class Codex(AgentProgram):
    provider = "codex"
    title, company, sign_in = "Codex", "OpenAI", "codex login"
    key_variables = ("CODEX_API_KEY",)
    unavoidable = (
        "it sends your global AGENTS.md with each call, updates its own state files, and obeys "
        "your organisation's managed settings"
    )
    # It names a limit's reset in local time, with no zone.
    variables: ClassVar = {"TZ": "UTC"}

    def ready(self, settings: Settings, model: str | None) -> Self:
        return replace(self, model=self._entry(settings, model)["slug"])

    def require_sign_in(self, settings: Settings) -> None:
        if self.stray_keys(settings):  # which `codex login status` does not count
            return
        ran = self.run(settings, Invocation(("login", "status")))
        if ran.status != 0:
            is_signed_out = "not logged in" in (ran.output + ran.errors).lower()
            raise self.signed_out() if is_signed_out else self.broken(ran)

    def invocation(self, settings: Settings, request: Request) -> Invocation:
        self.require_sign_in(settings)  # or `exec` would send the prompt six times, to be refused
        files = {
            "instructions.txt": request.instructions or "Answer the message.",
            "catalogue.json": json.dumps(
                {"models": [self._entry(settings, self.model) | _NO_TOOLS]}
            ),
            "schema.json": schema_of(request),
        }
        schema = ("--output-schema", f"{FILES}/schema.json") if request.schema else ()
        arguments = (*_ARGUMENTS, "-m", self.model, *schema, "-")
        return Invocation(arguments, _without_mentions(request.material), files)

    def reply_in(self, ran: Ran, request: Request, call: Call) -> Reply:
        records = ran.records
        last = {text_of(record.get("type")): record for record in records}
        items = {text_of(i.get("type")): i for i in (fields_of(r.get("item")) for r in records)}
        if failed := last.get("turn.failed"):
            raise self._failure(
                text_of(fields_of(failed.get("error")).get("message")), request, call
            )
        if "turn.completed" not in last:
            raise self.broken(ran)
        usage = fields_of(last["turn.completed"].get("usage"))
        call.input_tokens = count_of(usage.get("input_tokens"))
        call.output_tokens = count_of(usage.get("output_tokens"))
        call.cache_read_tokens = count_of(usage.get("cached_input_tokens")) or 0
        call.cache_write_tokens = count_of(usage.get("cache_write_input_tokens")) or 0
        call.reasoning_tokens = count_of(usage.get("reasoning_output_tokens")) or 0
        if used := items.keys() & _TOOL_ITEMS:
            raise ServiceFailure(
                f"this Codex let the judge use a tool ({min(used)}), though Oko turns all off; "
                "update Oko, or choose another judge with `oko model-service`"
            )
        call.status = HTTPStatus.OK
        text = text_of(items.get("agent_message", {}).get("text"))
        text = _with_dollars(text, request.material)
        return Reply(text, self.model, call.input_tokens, call.output_tokens)

    def _failure(self, said: str, request: Request, call: Call) -> ModelFailure:
        """Sorts a failure by its prose, since it has no code."""
        call.status = int(found[1]) if (found := _STATUS.search(said)) else None
        if _LIMIT.search(said):
            return LimitReached(one_line(said, 400), _reset_in(said))
        if call.status is None and _OUTAGE.search(said):
            return Wait(f"codex refused the {request.question}: {one_line(said, 400)}")
        # It passes a 400 on without its status. With one, a control call says whose fault it is.
        call.status = call.status or HTTPStatus.BAD_REQUEST
        return self.failure_of(call.status, said, request.question)

    def _entry(self, settings: Settings, model: str | None) -> Record:
        """Returns the model's entry in the program's own catalogue, or else the first listed."""
        ran = self.run(settings, Invocation(("debug", "models")))
        models = (decoded_object(ran.output.strip()) or {}).get("models")
        entries = [*map(fields_of, models)] if isinstance(models, list) else []
        named = {text_of(entry.get("slug")): entry for entry in entries}
        listed = [
            name for name, entry in named.items() if name and entry.get("visibility") != "hide"
        ]
        if not listed:
            raise self.broken(ran)
        if entry := named.get(model or listed[0]):
            return entry
        raise ServiceFailure(
            f"Codex has no model {model}, only {', '.join(listed)}; "
            "name one with `oko model-service agent codex --model NAME`"
        )


def _without_mentions(material: str) -> str:
    """Hides each `$name`, for which Codex would add the user's skill, whatever its settings."""
    if not _MENTION.search(material):
        return material
    sign = _dollar_stand_in(material)
    return f"Below, {sign} stands for a plain dollar sign.\n\n{_MENTION.sub(sign, material)}"


def _with_dollars(answer: str, material: str) -> str:
    """Undoes `_without_mentions`, so that a quote is again its event's text."""
    if not _MENTION.search(material):
        return answer
    sign = _dollar_stand_in(material)
    escaped = json.dumps(sign)[1:-1]
    # Every escape is matched, so that an escaped backslash starts none.
    either = re.compile(rf"{sign}|(?i:{re.escape(escaped)})|(\\\\)")
    return either.sub(lambda found: found[1] or "$", answer)


def _dollar_stand_in(material: str) -> str:
    """Returns a sign that the text does not hold, like a dollar's if possible."""
    signs = chain("\uff04\ufe69\u00a4", map(chr, count(0xE000)))
    return next(sign for sign in signs if sign not in material)


def _reset_in(said: str) -> datetime | None:
    """Reads `try again at 3:45 PM`, which is today, or `at Jan 2nd, 2027 3:45 PM`."""
    if found := _RESET.search(said):
        day = found[1] + found[2] if found[1] else datetime.now(UTC).strftime("%b %d, %Y")
        with suppress(ValueError):
            moment = datetime.strptime(f"{day} {found[3]} Z", "%b %d, %Y %I:%M %p %z")
            return moment + timedelta(minutes=1)  # it drops the seconds
    return None
