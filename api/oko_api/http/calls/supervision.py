"""Executors: their digests, what was sent to them, and their scores."""

from typing import Annotated, Literal

from pydantic import Field

from oko.executors import Role
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.http.calls.defects import Reasoned
from oko_api.http.registry import operation
from oko_api.http.requests import Given, Id, Named, OfSession, Paged, Time, Words
from oko_api.operations.supervision import (
    charges,
    digest,
    instructions,
    interruptions,
    roles,
    scorecards,
    sending,
)
from oko_api.operations.supervision.digest import Digest
from oko_api.operations.supervision.roles import Agents
from oko_api.operations.supervision.scorecards import Scorecards
from oko_store.supervision.charges import Charge
from oko_store.supervision.oversight import Interruption
from oko_store.supervision.sends import Instruction, Post


class DigestWindow(Named):
    since: Time


class Recent(Given):
    hours: Annotated[float, Field(ge=0, le=876_000)] = 24


class RoleListing(Given):
    at: Time | None = None
    history: bool = False


class Sending(Named):
    text: Words
    sender: Id | None = Field(None, alias="from")
    defect: Id | None = None
    kind: Literal["instruction", "redirect", "review"] = "instruction"


class PostListing(OfSession):
    since: Time | None = None


class InstructionListing(Paged, OfSession):
    defect: Id | None = None


class CardSelector(OfSession):
    model: Id | None = None


class ChargeListing(OfSession):
    product: Id | None = None
    unresolved: bool = False


@operation("digest")
def read_digest(settings: Settings, given: DigestWindow) -> Digest:
    """What a session did since a moment, read from its own transcript."""
    return digest.digest(settings, given.id, given.since, None)


@operation("sessions.agents")
def agents(settings: Settings, given: Recent) -> Agents:
    """The adopted and the recently active sessions, and whether each is alive."""
    return roles.list_agents(settings, given.hours)


@operation("sessions.roles")
def list_roles(settings: Settings, given: RoleListing) -> list[Role]:
    """The tree of supervisors and executors."""
    return roles.list_roles(settings, given.at, history=given.history)


@operation("sessions.send")
def send(settings: Settings, given: Sending) -> Post:
    """Type a message into a session's recorded pane, or else keep it in its inbox."""
    message = sending.Message(given.text, given.sender, given.defect, given.kind)
    return sending.send(settings, given.id, message, None)


@operation("sessions.posts")
def posts(settings: Settings, given: PostListing) -> list[Post]:
    """List the messages kept for a session or sent by it."""
    return sending.list_posts(settings, given.session, given.since)


@operation("sessions.interrupt")
def interrupt(settings: Settings, given: Reasoned) -> Interruption:
    """Press Escape in a session's recorded pane."""
    return interruptions.stop_session(
        settings, given.id, "interrupted", given.by, given.reason, None
    )


@operation("sessions.end")
def end(settings: Settings, given: Reasoned) -> Interruption:
    """End a session's recorded process."""
    return interruptions.stop_session(settings, given.id, "ended", given.by, given.reason, None)


@operation("instructions.list")
def list_instructions(settings: Settings, given: InstructionListing) -> list[Instruction]:
    """List the defect-bound sends, and whether each was followed."""
    found = instructions.list_instructions(settings, given.session, given.defect)
    return found[given.offset :][: given.limit]


@operation("scorecard")
def scorecard(settings: Settings, given: CardSelector) -> Scorecards:
    """The scorecards of sessions and models."""
    if given.session and given.model:
        raise Refusal("give a session or a model, not both")
    return scorecards.scorecards(settings, given.session, given.model)


@operation("charges.list")
def list_charges(settings: Settings, given: ChargeListing) -> list[Charge]:
    """List compiler charges."""
    return charges.list_charges(
        settings, given.session, given.product, only_unresolved=given.unresolved
    )
