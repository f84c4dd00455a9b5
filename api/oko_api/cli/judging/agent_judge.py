"""`oko model-service agent`."""

from __future__ import annotations

import click

from oko.fields import fields_of
from oko.model.agents import PROGRAMS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, facts, is_interactive, note, show
from oko_api.operations import judging as operations


@click.command("agent", cls=JsonCommand)
@click.argument("program", type=click.Choice(PROGRAMS))
@click.option("--model", metavar="NAME", help="Default: opus, or the first that Codex lists.")
@click.option("--yes", is_flag=True, help="Agree without being asked.")
@options.json_or_plain
def use_agent(program: str, model: str | None, yes: bool) -> None:
    """Use your own Claude Code or Codex: no API key is needed.

    This spends your plan's allowance and falls under that vendor's terms, so it asks first.
    """
    from oko.documents import document

    choice = choose_agent(Settings.read(), program, model, yes=yes)
    show(choice, lambda chosen: facts(fields_of(document(chosen))))


def choose_agent(
    settings: Settings, program: str, model: str | None, *, yes: bool
) -> operations.model_service.Choice:
    """Says what the choice means, asks, and saves it. Nothing is started before a yes."""
    agent = operations.agent_judge.find_agent(settings, program, model)
    for line in operations.agent_judge.terms_of(settings, agent):
        note(line)
    if not (yes or is_interactive()):
        raise Refusal(f"{agent.title} was not chosen, as nobody could be asked; agree with --yes")
    if not (yes or click.confirm(f"Use {agent.title} as the judge?", err=True)):
        raise Refusal(f"{agent.title} was not chosen; `oko model-service --help` lists the others")
    return operations.agent_judge.use_agent(settings, agent, model)
