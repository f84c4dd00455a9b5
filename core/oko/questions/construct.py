"""The construct: which piece of code did this repair replace, that may stand elsewhere too?"""

from dataclasses import dataclass

from oko.events import StoredEvent
from oko.evidence import Span, as_shown, span_of
from oko.model.failures import UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import offer_fitted
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import Answer, Citation
from oko.text import one_line

_REF = ("citation", "ref")
_LEAST_CHARACTERS = 4


@dataclass(frozen=True)
class ConstructContext:
    title: str
    diff: StoredEvent


class ConstructAnswer(Answer):
    citation: Citation
    is_construct: bool


class Construct(Question[ConstructContext, ConstructAnswer]):
    name = "construct"
    version = 1
    reply_tokens = 40
    answer_model = ConstructAnswer

    def build(self, context: ConstructContext, tokens: int) -> Prompt:
        exhibit = Exhibit()
        exhibit.say("The repair to judge:")
        exhibit.show(context.title, by="register")
        ref = offer_fitted(exhibit, context.diff, tokens * 4 // 5, "diff", by="git")
        return Prompt(exhibit, {_REF: [ref]})

    def lock(
        self, answer: ConstructAnswer, context: ConstructContext, prompt: Prompt
    ) -> Conclusion:
        span = prompt.exhibit.lock(answer.citation, prompt.offers[_REF])
        if not answer.is_construct:
            return Conclusion("none", {"construct": None}, [span])
        quote = as_shown(span.quote, context.diff)
        if (old := in_old_line(quote, context.diff)) is None:
            raise UnusableAnswer(
                f'quoted "{one_line(quote, 200)}", which is not {_LEAST_CHARACTERS} or more '
                "characters of one line that stood before the repair"
            )
        return Conclusion("construct", {"construct": old.quote}, [old])


def in_old_line(quote: str, diff: StoredEvent) -> Span | None:
    """Finds the quote in a removed or unchanged line of the diff, without the line's marker."""
    start, in_hunk = 0, False
    for line in diff.text.split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        if in_hunk and line.startswith(("-", " ")):
            for wanted in (quote.strip(), quote.removeprefix("-").strip()):
                if len(wanted) >= _LEAST_CHARACTERS and (at := line.find(wanted, 1)) > 0:
                    return span_of(diff, start + at, start + at + len(wanted))
        start += len(line) + 1
    return None
