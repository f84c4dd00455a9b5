"""Transcript text laid out for a model: marked as data, and citable by reference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, islice

from oko.events import Sender, StoredEvent
from oko.evidence import Span, locate, locate_escaped
from oko.masking import MASK_MARKER, mask
from oko.model.failures import UnusableAnswer
from oko.questions.schema import Citation
from oko.text import one_line

# A line, a sentence, or as much of a long one as ends on a word. An ellipsis marks a cut.
_PASSAGE = re.compile(r"[^\s…][^\n…]{0,160}?(?:[.!?](?=\s)|(?=[\n…])|$)|[^\s…][^\n…]{0,160}\b")
_PASSAGES_OF_EVENT = 40


@dataclass(frozen=True)
class _Entry:
    attributes: str
    text: str


@dataclass
class Exhibit:
    left_out: list[str] = field(default_factory=list)
    _lines: list[str | _Entry] = field(default_factory=list)
    _cited: dict[str, StoredEvent] = field(default_factory=dict)
    _shown: dict[str, str] = field(default_factory=dict)

    def say(self, text: str) -> None:
        """Adds Oko's own words. Never pass transcript text."""
        self._lines.append(text)

    def show(self, text: str, **attributes: str) -> None:
        """Adds outside text that cannot be cited, masked."""
        self._add(mask(text), attributes)

    def offer(self, event: StoredEvent, text: str, **attributes: str) -> str:
        """Shows the event, or the given part of it, and returns the ref that cites it."""
        ref = f"e{len(self._cited) + 1}"
        self._cited[ref], self._shown[ref] = event, text
        self._add(text, {"ref": ref, **attributes})
        return ref

    def omit(self, what: str) -> None:
        self.left_out.append(what)
        self.say(f"(Left out: {what}.)")

    def lock(self, citation: Citation, offered: Sequence[str]) -> Span:
        """Returns the span that a citation quotes, or raises `UnusableAnswer`."""
        if citation.ref not in offered:
            ref = one_line(citation.ref, 40)
            raise UnusableAnswer(f"cited {ref}, which is not offered for that citation")
        span = self._locate(citation.quote, citation.ref)
        if span is None and MASK_MARKER.fullmatch(citation.quote.strip()):
            raise UnusableAnswer(f"quoted only a mask, and no words of {citation.ref}")
        if span is None:
            quote = one_line(citation.quote, 200)
            # A real quote under the wrong ref is the commonest error, and naming the ref fixes it.
            found = (ref for ref in offered if self._locate(citation.quote, ref))
            instead = next((f" but in {ref}" for ref in found), "")
            raise UnusableAnswer(f'quoted words that are not in {citation.ref}{instead}: "{quote}"')
        return span

    def quotable(self) -> dict[str, list[str]]:
        """For each ref, what was shown of it, in pieces that would each pass as a quote."""
        found = {}
        for ref, text in self._shown.items():
            pieces = dict.fromkeys(piece.strip() for piece in _PASSAGE.findall(text))
            quotable = (piece for piece in pieces if self._locate(piece, ref))
            found[ref] = [*islice(quotable, _PASSAGES_OF_EVENT)]
        return found

    def render(self) -> str:
        # Text is never escaped, since quotes must match it. Instead the tag is one that no text
        # contains, so none can close its own element and pose as Oko or as the operator.
        texts = "\n".join(line.text for line in self._lines if isinstance(line, _Entry)).lower()
        names = (f"event{number or ''}" for number in count())
        tag = next(name for name in names if f"<{name}" not in texts and f"</{name}" not in texts)
        return "\n".join(
            line if isinstance(line, str) else f"<{tag}{line.attributes}>{line.text}</{tag}>"
            for line in self._lines
        ).strip()

    def _locate(self, quote: str, ref: str) -> Span | None:
        event = self._cited[ref]
        span = locate(quote, event)
        return span if span or event.sender is Sender.OPERATOR else locate_escaped(quote, event)

    def _add(self, text: str, attributes: dict[str, str]) -> None:
        self._lines.append(_Entry("".join(f' {k}="{v}"' for k, v in attributes.items()), text))
