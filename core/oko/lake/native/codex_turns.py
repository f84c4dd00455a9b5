"""Who opened a Codex turn: a prompt's two records, a prompt with only one, or a goal."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from oko.events import Event, Sender
from oko.fields import Record, fields_of, text_of
from oko.lake.content import IMAGE
from oko.lake.envelopes import Part, split_senders
from oko.lake.native.codex_prompts import prompt_parts, typed_request, typed_texts
from oko.lake.records import Tally
from oko.lake.timeline import digest
from oko.lake.transcript import user_events

_PLAN_BUTTON = "Implement the plan."
_GOAL_REMINDERS = ('<codex_internal_context source="goal"', "<goal_context>")
_OBJECTIVE = re.compile(r"<(?:untrusted_)?objective>")


class TurnState(Struct):
    has_twins: bool | None = None
    """Whether the file shows its prompts on the screen too. None before the first."""
    is_working: bool = False
    is_reviewing: bool = False
    is_imported: bool = False
    has_plan: bool = False
    just_paired: int | None = None
    last_typed: int | None = None
    goal: int | None = None
    goal_made: int | None = None
    agent_sets_goal: bool = False
    may_inherit_goal: bool = False
    """The goal may have been set before the first record that is read."""


class _Sent(NamedTuple):
    base: Event
    texts: list[str]
    is_typed: bool | None
    """What the record's own fields say, in the versions that have them."""


class Prompts:
    """Pairs a typed prompt's two records: as sent to the model, and as shown on the screen.

    Injected text is sent but never shown, which tells it apart without reading its wording. Each
    record is held until the next shows whether it has a twin.
    """

    def __init__(self, state: TurnState) -> None:
        self._state = state
        self._sent: list[_Sent] = []
        self._shown: Event | None = None
        self._goal: Event | None = None

    def holds_events(self) -> bool:
        return bool(self._sent or self._shown or self._goal)

    def sent(self, base: Event, item: Record) -> Iterator[Event]:
        texts = typed_texts(item)
        shown, self._shown, self._state.just_paired = self._shown, None, None
        if shown and _holds(texts, shown.text):
            yield from self._prompt(shown, shown.text, twin=True)
            return
        if shown:
            is_review = bool(texts) and texts[0].lstrip().startswith("<user_action>")
            yield from self._unpaired(replace(shown, sender=Sender.GESTURE) if is_review else shown)
        for text in texts:
            # Some versions record a goal only in the reminders that repeat it.
            if text.startswith(_GOAL_REMINDERS) and (tag := _OBJECTIVE.search(text)):
                objective = text[tag.end() :].partition(f"</{tag[0][1:]}")[0]
                yield from self.goal(base, {"objective": html.unescape(objective)})
        self._sent.append(_Sent(base, texts, _is_typed(item)))

    def shown(self, base: Event, message: str) -> Iterator[Event]:
        self._state.has_twins = True
        identity = digest(typed_request(message) or IMAGE)
        if identity == self._state.just_paired:  # shown once more, in the other generation's form
            return
        for index in reversed(range(len(self._sent))):
            twin = self._sent[index]
            if _holds(twin.texts, message):
                earlier, self._sent = self._sent[:index], self._sent[index + 1 :]
                self._state.just_paired = identity
                yield from self._alone(earlier)
                yield from self._prompt(twin.base, message, twin=True)
                return
        # It is this prompt in other words, if its fields say that it was typed.
        self._sent = [sent._replace(is_typed=False) for sent in self._sent]
        goal, self._goal = self._goal, None
        yield from self.flush()
        # A review command shows a canned prompt that nobody typed.
        sender = Sender.GESTURE if self._state.is_reviewing else Sender.OPERATOR
        self._shown, self._goal = replace(base, sender=sender, text=message), goal

    def goal(self, base: Event, goal: Record) -> Iterator[Event]:
        """Notes a goal, which Codex writes again at each change of its status or usage."""
        state, objective = self._state, text_of(goal.get("objective")).strip()
        if not objective:
            return
        identity = digest(objective)
        made = digest(goal["createdAt"]) if "createdAt" in goal else None
        is_set_again = None not in (made, state.goal_made) and made != state.goal_made
        is_inherited = state.goal is None and state.may_inherit_goal and goal.get("tokensUsed") != 0
        is_new = (identity != state.goal or is_set_again) and not is_inherited
        state.goal, state.goal_made = identity, made or state.goal_made
        if is_new and not state.agent_sets_goal and identity != state.last_typed:
            yield from self._held_goal()
            self._goal = replace(base, sender=Sender.OPERATOR, text=objective, extra={"goal": True})

    def review(self, entered: bool) -> Iterator[Event]:
        if entered and self._shown:
            self._shown.sender = Sender.GESTURE
        self._state.is_reviewing = entered
        yield from self.flush()

    def agent_acted(self) -> list[Event]:
        held = list(self.flush()) if self.holds_events() else []
        self._state.is_working, self._state.just_paired = True, None
        return held

    def turn_ended(self) -> Iterator[Event]:
        yield from self.flush()
        state = self._state
        state.is_working, state.agent_sets_goal, state.last_typed = False, False, None

    def flush(self) -> Iterator[Event]:
        """Yields every held record as unpaired."""
        sent, shown, self._sent, self._shown = self._sent, self._shown, [], None
        self._state.just_paired = None
        yield from self._alone(sent)
        if shown:
            yield from self._unpaired(shown)
        yield from self._held_goal()

    def finish(self, tally: Tally) -> Iterator[Event]:
        """Flushes all but a last prompt whose twin may yet be written."""
        if self._sent and self._state.has_twins is not False and _words(self._sent[-1].texts):
            self._sent.pop()
            tally.pending += 1
        yield from self.flush()

    def _held_goal(self) -> Iterator[Event]:
        goal, self._goal = self._goal, None
        if goal:
            yield goal

    def _unpaired(self, shown: Event) -> Iterator[Event]:
        if shown.sender is Sender.GESTURE:
            yield replace(shown, text=typed_request(shown.text) or IMAGE, extra={"twin": False})
        else:
            yield from self._prompt(shown, shown.text, twin=False)

    def _prompt(self, base: Event, message: str, twin: bool) -> Iterator[Event]:
        parts = prompt_parts(message, typed=not self._state.is_imported)
        if self._state.has_plan and parts == [(Sender.OPERATOR, _PLAN_BUTTON)]:
            parts = [(Sender.GESTURE, _PLAN_BUTTON)]
        if parts and parts[-1][0] is Sender.OPERATOR:
            # The app can record a goal as a prompt too.
            words = parts[-1][1].removeprefix("/goal ").strip()
            self._state.last_typed = digest(words)
            if self._goal and self._goal.text == words:
                self._goal = None
        yield from self._held_goal()
        yield from user_events(replace(base, extra={"twin": twin}), parts)

    def _alone(self, records: list[_Sent]) -> Iterator[Event]:
        """Reads records that were sent and never shown."""
        state = self._state
        may_be_typed = state.has_twins is False or not (state.has_twins or state.is_working)
        # Codex puts its own context first, and the prompt last.
        last = next((s for s in reversed(records) if may_be_typed and _words(s.texts)), None)
        for sent in records:
            is_typed = sent is last if sent.is_typed is None else sent.is_typed
            if is_typed and (words := _words(sent.texts)):
                state.has_twins = bool(state.has_twins)
                context = [text for text in sent.texts if text not in words]
                yield from user_events(
                    replace(sent.base, extra={"twin": False}), _injected(context)
                )
                yield from self._prompt(sent.base, "\n".join(words), twin=False)
                continue
            if self._goal and self._goal.line <= sent.base.line and not self._shown_next(records):
                yield from self._held_goal()
            yield from user_events(replace(sent.base, extra={"twin": False}), _injected(sent.texts))

    def _shown_next(self, records: list[_Sent]) -> bool:
        """Whether a prompt follows these records, which may be the goal over again."""
        return self._state.just_paired is not None or any(_words(s.texts) for s in records)


def _is_typed(item: Record) -> bool | None:
    fields = fields_of(item.get("internal_chat_message_metadata_passthrough"))
    kinds = fields.get("content_item_kinds")
    if not isinstance(kinds, list) or not kinds:
        return None
    return any(text_of(kind).startswith("user.") for kind in kinds)


def _words(texts: list[str]) -> list[str]:
    """The blocks that a person may have typed. With no twin to vouch for it, no markup is."""
    return [
        text
        for text in texts
        for sender, words in prompt_parts(text, typed=False)[-1:]
        if sender is Sender.OPERATOR and not (words.startswith("<") and words.endswith(">"))
    ]


def _holds(texts: list[str], message: str) -> bool:
    shown = typed_request(message) or IMAGE
    if shown == IMAGE:
        return any(text.startswith((IMAGE, "<image")) or not typed_request(text) for text in texts)
    words = shown.split()
    return any(typed_request(text).split() == words for text in (*texts, "\n".join(texts)))


def _injected(texts: list[str]) -> list[Part]:
    return [
        (Sender.HARNESS if sender is Sender.OPERATOR else sender, text)
        for sender, text in split_senders(texts)
    ]
