"""The template environment. Everything that a template prints is text, never markup."""

import re
from datetime import datetime
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from oko.labels import BASES, FORMS, SEVERITIES
from oko.lake.naming import short_key
from oko.model.bills import Bill
from oko.text import counted, duration, one_line, printable
from oko.times import rfc3339
from oko_api import wording
from oko_api.http.errors import Failure
from oko_api.triage_keys import keys_for, named
from oko_api.web import words
from oko_api.web.refusals import for_page, in_page_words
from oko_api.web.task_forms import state_words

_TONES = {
    "bad": "unfinished not_done contradicted interrupted open ignored refused stopped failed "
    "repeated correction refusal frustration divergence defect frustrated concerned error "
    "more recurred unlanded serious",
    "good": "done closed followed aligned live healthy ran applied approved fewer standing",
    "wait": "pending unproven unrecorded repaired capped paused sent unknown stale real",
    "busy": "ready claimed running queued task proposed waiting",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
# Only colours: whatever else a terminal would act on stays visible.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SPEAKERS = {"operator": "You", "gesture": "Event", "harness": "Program"}


def _shown(value: object) -> object:
    if value is None:
        return "\N{EN DASH}"
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(_COLOUR.sub("", str(value))) if is_text else value


def _local(moment: datetime, layout: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return moment.astimezone().strftime(layout)
    except (ValueError, OverflowError):  # at the very end of the calendar
        return rfc3339(moment)


TEMPLATES = Environment(
    loader=PackageLoader("oko_api.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "advice": in_page_words,
    "agent": wording.agent_name,
    "cost": lambda usage: Bill.total(usage.values()).words,
    "counted": counted,
    "duration": duration,
    "for_page": for_page,
    "judged_as": words.judged_as,
    "line": one_line,
    "local": _local,
    "number": "{:,}".format,
    "rfc3339": rfc3339,
    "segment": lambda name: quote(str(name), safe=":"),
    "short_key": short_key,
    "speaker": lambda sender: _SPEAKERS.get(sender, sender.capitalize()),
    "state": words.state,
    "state_words": state_words,
    "tone": lambda state: _TONE_OF.get(state, "plain"),
    "who": wording.who,
    "work": words.work,
}
TEMPLATES.globals |= {"wording": wording, "BASES": BASES, "FORMS": FORMS, "SEVERITIES": SEVERITIES}
TEMPLATES.globals |= {"keys_for": keys_for, "findings_named": named}
TEMPLATES.tests["failure"] = lambda value: isinstance(value, Failure)
