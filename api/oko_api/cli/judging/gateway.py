"""`oko gateway` and `oko brama`."""

import sys

import click

from oko.model.gateway import GatewayReport
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import storable
from oko_api.cli.output import JsonGroup, facts, say, say_verbatim, show
from oko_api.cli.values import Text
from oko_api.operations import judging as operations

_MOST_PROMPT_BYTES = 4 * 2**20

_router_option = click.option("--router", metavar="URL", help="Ask the Brama at this address.")


@click.group(cls=JsonGroup)
def gateway() -> None:
    """The model service, reached directly."""


@gateway.command()
@_router_option
def check(router: str | None) -> None:
    """Check the credentials and the service's readiness, without asking a model."""
    report = operations.gateway.check(Settings.read(), router)
    show(report, _print_check)
    if (failure := report.gateway_failure) and not report.bearer_accepted:
        raise Refusal(f"the gateway has not accepted Oko's bearer: {failure.response}")


@gateway.command()
@click.argument("words", nargs=-1, type=Text(), metavar="[TEXT]")
@click.option("--prompt", type=Text(), metavar="TEXT", help="Or - for standard input.")
@click.option("--system", type=Text(), metavar="TEXT", default="", help="A system message.")
@click.option("--model", type=Text(), metavar="NAME", help="Instead of the chosen one.")
@_router_option
def send(
    words: tuple[str, ...], prompt: str | None, system: str, model: str | None, router: str | None
) -> None:
    """Send one prompt, with its secrets masked, and print the answer."""
    if words and prompt is not None:
        raise click.UsageError("give the prompt once: as --prompt, or as arguments")
    text = " ".join(words) if prompt is None else prompt
    if text == "-" or (not words and prompt is None and not sys.stdin.isatty()):
        text = _standard_input()
    if not text.strip():
        raise click.UsageError("the prompt is empty; give one with --prompt")
    answer = operations.gateway.complete(Settings.read(), text, system, model, router)
    show(answer, lambda completion: say_verbatim(completion.text))


@click.group()
def brama() -> None:
    """Completions from the chosen model service."""


brama.add_command(send, "complete")


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_MOST_PROMPT_BYTES + 1)
    if len(data) > _MOST_PROMPT_BYTES:
        raise Refusal(f"the prompt is longer than {_MOST_PROMPT_BYTES >> 20} MiB; shorten it")
    return storable(data.decode("utf-8-sig", "replace"))


def _print_check(report: GatewayReport) -> None:
    facts({"origin": report.origin, **report.credentials})
    say(f"bearer accepted: {'yes' if report.bearer_accepted else 'no'}")
    facts({"model": report.model_refusal, "model ends on": report.model_ends_on})
    facts({f"readiness, {key}": value for key, value in (report.readiness or {}).items()})
    if failure := report.gateway_failure:
        ending = f"got HTTP {failure.status}" if failure.status else "got no response"
        say(f"{failure.operation} {ending if failure.attempted else 'was not attempted'}:")
        say(f"  {failure.response}")
