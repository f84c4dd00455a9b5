"""`oko connect`."""

from __future__ import annotations

import click

from oko.model.agents import PROGRAMS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.output import JsonCommand, is_interactive, note, say, show
from oko_api.operations import fleet as operations


@click.command(cls=JsonCommand)
@click.argument("program", type=click.Choice(PROGRAMS))
@click.option("--all-products", is_flag=True, help="Let the agent read every repository.")
@click.option("--undo", is_flag=True, help="Remove the plugin.")
@click.option("--yes", is_flag=True, help="Agree without being asked.")
def connect(program: str, all_products: bool, undo: bool, yes: bool) -> None:
    """Give Claude Code or Codex Oko's brief, guards and tools, as one plugin.

    It shows what it will change, and asks. Running it again updates the plugin.
    """
    if undo and all_products:
        raise click.UsageError("give --all-products or --undo, not both")
    settings = Settings.read()
    if undo:
        _undo(settings, program, yes=yes)
        return
    describe(settings, program, all_products=all_products)
    _require_consent("Connect it?", yes=yes)
    connected = operations.connections.connect(settings, program, all_products=all_products)
    show(connected, print_connected)


def describe(settings: Settings, program: str, *, all_products: bool) -> None:
    """Says what connecting would change, or refuses."""
    from oko.model.declaration import chosen_service

    connection = operations.connections.plan_connection(settings, program)
    service = chosen_service(settings)
    judging = (
        f"has {service.name} judge each session when it ends, at that service's cost"
        if service
        else "has each session judged when it ends, once you have chosen a judge"
    )
    seen = "every repository" if all_products else "the repository that it works in"
    verb = "updates its" if connection.kept else "installs a"
    for line in (
        f"Oko {verb} plugin in {connection.program.title}. In every folder, the plugin:",
        "  gives the agent the brief when a session starts",
        "  applies the guards that you approved, before a call and before the agent finishes",
        f"  {judging}",
        f"  lets the agent search and read Oko's record of {seen}, and leave you questions",
        "It changes:",
        f"  {connection.settings_file}: two entries, added by `{program} plugin`",
        f"  {connection.program_folder / 'plugins'}: a copy of the plugin",
        f"  {connection.folder}: the plugin, which runs {operations.connections.this_oko()}",
        f"`oko connect {program} --undo` removes it.",
    ):
        note(line)


def print_connected(connected: operations.connections.Connected) -> None:
    say(f"Connected. It takes effect in the next session of `{connected.program}`.")
    for caution in connected.cautions:
        say(f"But {caution}.", bold=True)


def _undo(settings: Settings, program: str, *, yes: bool) -> None:
    if connections := operations.connections.plan_undo(settings, program):
        for each in connections:
            note(f"Oko takes its plugin out of {each.settings_file}, and deletes its files.")
        _require_consent("Remove it?", yes=yes)
    show(operations.connections.disconnect(settings, program), _print_disconnected)


def _print_disconnected(done: operations.connections.Disconnected) -> None:
    if done.settings_files:
        say("Removed. The rules in your instruction files stay, and their guards no longer hold.")
    else:
        say(f"Oko is not connected to `{done.program}`.")


def _require_consent(question: str, *, yes: bool) -> None:
    if not (yes or is_interactive()):
        raise Refusal("nothing was changed, as nobody could be asked; agree with --yes")
    if not (yes or click.confirm(question, err=True)):
        raise Refusal("nothing was changed")
