"""`oko model-service`."""

import sys

import click

from oko.fields import fields_of
from oko.model.services import LEAST_CONTEXT_TOKENS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.judging.agent_judge import use_agent
from oko_api.cli.output import JsonGroup, facts, note, show
from oko_api.cli.values import Count
from oko_api.operations import judging as operations

_MOST_KEY_BYTES = 16_384
# Linux drops whatever is typed on one line beyond this.
_TERMINAL_LINE_BYTES = 4095

_context_option = click.option(
    "--context-tokens",
    "--context",
    type=Count(LEAST_CONTEXT_TOKENS, 10**8),
    help="The model's context size. Prompts are fitted to it.",
)


@click.group("model-service", cls=JsonGroup)
def model_service() -> None:
    """Choose the model that judges."""


model_service.add_command(use_agent)


@model_service.command("set")
@click.option("--origin", required=True, metavar="URL", help="HTTPS, or HTTP on loopback.")
@click.option("--model", required=True, metavar="NAME", help="The model to ask there.")
@_context_option
@options.json_or_plain
def set_service(origin: str, model: str, context_tokens: int | None) -> None:
    """Use an OpenAI-compatible service. Its API key is read from standard input.

    \b
    printf '%s' "$KEY" | oko model-service set --origin https://api.openai.com --model gpt-5
    """
    key = _read_key()
    choice = operations.model_service.set_service(
        Settings.read(), origin, model, key, context_tokens
    )
    show(choice, _print)


@model_service.command("local")
@click.option("--model", metavar="HUB_NAME_OR_FILE", help="A GGUF repository or file.")
@_context_option
@options.json_or_plain
def use_embedded(model: str | None, context_tokens: int | None) -> None:
    """Use a small model on this machine: no key, and nothing is sent out.

    Installs llama.cpp and downloads the model, a few GB, once. It runs only while it is asked.
    """
    choice = operations.model_service.use_embedded(Settings.read(), model, context_tokens, note)
    show(choice, _print)


@model_service.command("show")
@options.json_or_plain
def show_service() -> None:
    """Print the choice that stands, never its key."""
    show(operations.model_service.show_service(Settings.read()), _print)


@model_service.command("clear")
@options.json_or_plain
def clear_service() -> None:
    """Remove the declared service."""
    show(operations.model_service.clear_service(Settings.read()), _print)


def _read_key() -> str:
    """Reads the key from the terminal or a pipe, and refuses one that would be cut short."""
    if sys.stdin.isatty():
        key: str = click.prompt(
            "API key", hide_input=True, err=True, default="", show_default=False
        )
        if len(key) >= _TERMINAL_LINE_BYTES:
            raise Refusal("the key is too long for a terminal to pass on whole; pipe it in")
        return key
    piped = sys.stdin.buffer.read(_MOST_KEY_BYTES)
    if sys.stdin.buffer.read(_MOST_KEY_BYTES).strip():
        raise Refusal(f"the key is longer than {_MOST_KEY_BYTES:,} bytes; pipe in the key alone")
    return piped.decode("utf-8-sig", "replace")


def _print(choice: object) -> None:
    from oko.documents import document

    facts(fields_of(document(choice)))
