"""Choosing the user's own agent program as the judge.

It has no route: only the person whose plan it spends may choose it, on their own machine.
"""

from oko.model.agents.service import AgentProgram
from oko.model.declaration import KINDS, write_declaration
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.judging.model_service import Choice, show_service


def find_agent(settings: Settings, program: str, model: str | None) -> AgentProgram:
    """Finds the program, and starts nothing."""
    kind = KINDS.get(program)
    if kind is None or not issubclass(kind, AgentProgram):
        raise Refusal(f"{program} cannot judge; name claude or codex")
    if model is not None:
        kind.check_model_name(model)
    return kind.on_path(settings)


def terms_of(settings: Settings, agent: AgentProgram) -> list[str]:
    """Returns what the user must know before they agree."""
    return [
        f"Oko will start {agent.title} ({agent.program}) to judge your transcripts.",
        f"- Their text goes to {agent.company}, with secrets masked.",
        "- Each call spends your plan's allowance, also when routines run unattended.",
        f"- {agent.company}'s terms apply, and they limit scripted use of a plan. Read them first.",
        "- The program runs unmodified, with no tools, hooks, MCP servers or attachments, and saves"
        " no transcript. Oko never touches its credentials.",
        f"- What cannot be turned off: {agent.unavoidable}.",
        *(
            f"Warning: {name} is set, so that key is billed instead of your plan. "
            "Unset it to use the plan."
            for name in agent.stray_keys(settings)
        ),
    ]


def use_agent(settings: Settings, agent: AgentProgram, model: str | None) -> Choice:
    """Declares the program once it says that it is signed in. It asks no model."""
    agent.require_sign_in(settings)
    write_declaration(settings.provider_path, agent.ready(settings, model))
    return show_service(settings)
