"""Scorecards of sessions and models. An unreadable register is named, never taken as empty."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from oko.executors import EXECUTOR, presence_of
from oko.lake.own_words import OWN_RUNTIME
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.supervision import LOWEST_STANDING, Supervision, level_of
from oko.text import one_line
from oko.times import rfc3339
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Id, Time, operation
from oko_api.operations.supervision.comparison import Comparison, of_models, of_runtimes
from oko_api.operations.supervision.roles import Agent, agent_named, session_or_role
from oko_store.database import Connection, read_or_explain
from oko_store.scope import Scope
from oko_store.sessions import messages as stored_messages
from oko_store.supervision import charges, roles, scores
from oko_store.supervision.charges import Charge
from oko_store.supervision.scores import Counts, EarnedRepair, JudgedTurn
from oko_store.tasks import rulings
from oko_store.tasks.rulings import Ruling

T = TypeVar("T")

_NAMED_IN_OPENING = 5


@dataclass(frozen=True)
class OperatorVerdict:
    ruling: str
    session: str
    ordinal: int
    said: str
    said_at: datetime | None
    model: str | None
    answered_at: datetime | None
    unread: str | None
    message_id: str


def _current_verdicts(connection: Connection) -> list[OperatorVerdict]:
    return [
        _attributed(connection, ruling)
        for ruling in rulings.oldest_first(connection, Scope())
        if not ruling.superseded_by and any(s.startswith("verdict:worst:") for s in ruling.subjects)
    ]


def _attributed(connection: Connection, ruling: Ruling) -> OperatorVerdict:
    key, call = ruling.session, scores.call_before(connection, ruling.message_id)
    said_at, unread = _time(ruling.said_at), None
    if key.startswith(f"{OWN_RUNTIME}:"):
        unread = (
            f"session {key} has no measured transcript for the answer judged at {said_at}; "
            "the words were given to Oko itself"
        )
    elif call is None:
        unread = f"session {key} made no model call before the verdict at {said_at}"
    elif call.model is None:
        unread = f"session {key} model call {call.call} at {_time(call.at)} names no model"
    model, answered_at = (call.model, call.at) if call and not unread else (None, None)
    return OperatorVerdict(
        ruling.id,
        key,
        ruling.ordinal,
        ruling.said,
        ruling.said_at,
        model,
        answered_at,
        unread,
        ruling.message_id,
    )


def _time(moment: datetime | None) -> str:
    return rfc3339(moment) if moment else "an unrecorded time"


@dataclass(frozen=True)
class Credits:
    points: int | None
    repairs: list[EarnedRepair]
    operator_verdicts: list[OperatorVerdict]


@dataclass(frozen=True)
class Instructions:
    followed: int
    ignored: int
    not_supervisor: int
    pending: int
    pending_causes: list[str]


@dataclass(frozen=True)
class Rates:
    judged_messages: int
    defects: int
    defects_per_hundred: float | None
    decided_tasks: int
    not_done: int
    not_done_per_hundred: float | None


@dataclass(frozen=True)
class Card:
    session: str | None
    model: str | None
    standing: int | None
    standing_level: str | None
    standing_level_failure: str | None
    wording: str | None
    close_review: bool | None
    credits: Credits
    charged_commits: list[str] | None
    charges: list[Charge]
    instructions: Instructions | None
    rates: Rates | None

    @property
    def has_record(self) -> bool:
        """Whether there is more to its standing than the zero that each begins with."""
        credited = self.credits.repairs or self.credits.operator_verdicts
        return bool(credited or self.charges or self.standing_level_failure)


@dataclass(frozen=True)
class Scorecards:
    sessions: list[Card]
    models: list[Card]
    """The highest standing first."""
    by_runtime: Comparison
    by_model: Comparison
    operator_verdicts: list[OperatorVerdict]
    verdicts_failure: str | None
    credit_factors: dict[str, int]
    unresolved_charges: list[Charge]
    unread: list[str]


@dataclass(frozen=True)
class ExecutorCards:
    cards: list[tuple[Agent, Card]]
    unread: list[str]


class _Registers:
    """Each register that a card draws on, read once."""

    def __init__(
        self, connection: Connection, settings: Settings, scope: Scope | None = None
    ) -> None:
        """The scope narrows the rates. A standing always counts everything."""
        self._connection, self._settings, self._scope = connection, settings, scope or Scope()
        self.declared = Supervision.load(settings.home)
        self.failures: dict[str, str] = {}
        self.repairs = self._read("credit", scores.earned_repairs)
        self.charges = self._read("charge", charges.oldest_first)
        self.verdicts = self._read("rulings", _current_verdicts)
        self.turns = self._read("instruction", scores.judged_turns)

    @cached_property
    def counts(self) -> list[Counts]:
        return self._counts_in(self._scope)

    def _counts_in(self, scope: Scope) -> list[Counts]:
        return self._read("judgment", lambda c: scores.counts_by_model(c, scope))

    def card(self, kind: str, name: str) -> Card:
        """Builds the card of a `session` or a `model`."""

        def own(entries: list[T]) -> list[T]:
            return [entry for entry in entries if getattr(entry, kind) == name]

        repairs, charged, verdicts = own(self.repairs), own(self.charges), own(self.verdicts)
        points = sum(self.declared.credit[repair.priority] for repair in repairs)
        commits = [*dict.fromkeys(f"{c.repository}@{c.commit or c.revision}" for c in charged)]
        unread = next(filter(None, map(self.failures.get, ("credit", "charge", "rulings"))), None)
        standing = LOWEST_STANDING if verdicts else None if unread else points - len(commits)
        model, product = name if kind == "model" else None, None  # a model works in any product
        if kind == "session":
            agent = agent_named(self._connection, self._settings, name)
            model, product = agent.model, agent.product
        failure = unread or self._unresolved_in(product)
        counts = (
            self._counts_in(replace(self._scope, session_key=name))
            if kind == "session"
            else own(self.counts)
        )
        level = (
            None
            if standing is None or (failure and not verdicts)
            else level_of(standing, len(commits))
        )
        return Card(
            session=name if kind == "session" else None,
            model=model,
            standing=standing,
            standing_level=level,
            standing_level_failure=failure,
            wording=level and self.declared.wording[level],
            close_review=None if standing is None else standing < 0,
            credits=Credits(None if "credit" in self.failures else points, repairs, verdicts),
            charged_commits=None if "charge" in self.failures else commits,
            charges=charged,
            instructions=None if "instruction" in self.failures else _instructions(own(self.turns)),
            rates=None if "judgment" in self.failures else _rates(counts),
        )

    def _unresolved_in(self, product: str | None) -> str | None:
        for charge in self.charges:
            if charge.unresolved and product in (None, charge.product):
                return (
                    f"the provenance of {charge.id}, at {charge.path}:{charge.line}, is "
                    f"unresolved: {charge.unresolved}; `oko charges assign {charge.id}` settles it"
                )
        return None

    def _read(self, register: str, read: Callable[[Connection], list[T]]) -> list[T]:
        entries, cause = read_or_explain(self._connection, read)
        if cause:
            self.failures[register] = f"the {register} register cannot be read: {cause}"
        return entries


@operation("scorecard")
def scorecards(
    settings: Settings,
    session: Id | None = None,
    model: Id | None = None,
    product: Id | None = None,
    since: Time | None = None,
    until: Time | None = None,
    runtime: Id | None = None,
) -> Scorecards:
    """The scorecards of sessions and models.

    Executors have a card, and any session with a credit, charge, verdict or instruction.
    The product, the period and the runtime narrow the rates, and never a standing.
    """
    if session and model:
        raise Refusal("give a session or a model, not both")
    with registers(settings) as connection:
        key = session and session_or_role(connection, settings, session)
        scope = scope_of(connection, Filters(None, product, since, until, runtime))
        stored = _Registers(connection, settings, scope)
        scored: list[EarnedRepair | Charge | OperatorVerdict | JudgedTurn] = [
            *stored.repairs,
            *stored.charges,
            *stored.verdicts,
            *stored.turns,
        ]
        executors = {name for name, role in roles.at(connection).items() if role.role == EXECUTOR}
        keys = (
            [key] if key else sorted(executors | {each.session for each in scored if each.session})
        )
        cards = [stored.card("session", each) for each in keys]
        known = {
            *(e.model for e in scored),
            *(c.model for c in (() if key else stored.counts)),
            *(c.model for c in cards),
        }
        models = sorted(filter(None, known))
        if model is not None and model not in (*models, *stored_messages.models(connection)):
            raise NotFound(
                f"no model is named {model}; the scorecard knows {', '.join(models) or 'none yet'}"
            )
        ranked = sorted(
            (stored.card("model", name) for name in models if not key and model in (None, name)),
            key=_rank,
        )
        compared = [] if key else [each for each in stored.counts if model in (None, each.model)]
    return Scorecards(
        sessions=[card for card in cards if model in (None, card.model)],
        models=ranked,
        by_runtime=of_runtimes(compared),
        by_model=of_models(compared),
        operator_verdicts=[
            v for v in stored.verdicts if key in (None, v.session) and model in (None, v.model)
        ],
        verdicts_failure=stored.failures.get("rulings"),
        credit_factors=stored.declared.credit,
        unresolved_charges=[charge for charge in stored.charges if charge.unresolved],
        unread=[*stored.failures.values()],
    )


def executor_cards(settings: Settings) -> ExecutorCards:
    """Returns the card and the live state of each session in the role tree."""
    with registers(settings) as connection:
        if not (adopted := roles.at(connection)):
            return ExecutorCards([], [])
        stored = _Registers(connection, settings)
        cards = [
            (agent_named(connection, settings, key), stored.card("session", key)) for key in adopted
        ]
        return ExecutorCards(cards, [*stored.failures.values()])


def opening_for(connection: Connection, settings: Settings, key: str) -> str:
    """Returns the opening of a supervised send, and refuses if the standing is not known."""
    role = roles.at(connection).get(key)
    card = _Registers(connection, settings).card("session", key)
    is_absent = role is not None and presence_of(role, settings.host).alive is False
    if failure := card.standing_level_failure or (
        is_absent and f"{key} is absent: its process has stopped"
    ):
        raise Refusal(f"the supervised delivery is refused, because {failure}")
    lines = [str(card.wording)]
    first_errors = {c.commit or c.revision: c for c in reversed(card.charges)}
    for commit, charge in [*first_errors.items()][:_NAMED_IN_OPENING]:
        error = f"{charge.path}:{charge.line}: {one_line(charge.message, 200)}"
        lines.append(f"- Charged commit {charge.repository}@{commit[:12]}, {error}")
    for verdict in card.credits.operator_verdicts[-_NAMED_IN_OPENING:]:
        lines.append(f'- The user said: "{one_line(verdict.said, 300)}"')
    return "\n".join(lines)


def _instructions(turns: list[JudgedTurn]) -> Instructions:
    states = Counter(turn.state for turn in turns)
    causes = [f"{turn.id}: {turn.pending_cause}" for turn in turns if turn.pending_cause]
    return Instructions(
        states["followed"], states["ignored"], states["not_supervisor"], states["pending"], causes
    )


def _rates(counts: list[Counts]) -> Rates:
    messages, defects, verdicts, not_done = (
        sum(getattr(each, name) for each in counts)
        for name in ("messages", "defects", "verdicts", "not_done")
    )

    def per_hundred(count: int) -> float | None:
        return round(100 * count / messages, 1) if messages else None

    return Rates(messages, defects, per_hundred(defects), verdicts, not_done, per_hundred(not_done))


def _rank(card: Card) -> tuple[int, bool, float]:
    rate = card.rates and card.rates.defects_per_hundred
    return -(card.standing or 0), rate is None, rate or 0
