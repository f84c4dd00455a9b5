"""Where a session is cut into windows."""

from types import SimpleNamespace

import pytest

from oko.events import EventType, Sender, StoredEvent
from oko.steps import Step
from oko.windows import window_ends

STEPS = {
    "u": (EventType.USER, Sender.OPERATOR),
    "a": (EventType.ASSISTANT, Sender.AGENT),
    "c": (EventType.TOOL_CALL, Sender.AGENT),
    "r": (EventType.TOOL_RESULT, Sender.TOOL),
    "/": (EventType.USER, Sender.GESTURE),
    "x": (EventType.USER, Sender.GESTURE),
}


def line(number, letter):
    step = Step(StoredEvent(number, *STEPS[letter], letter), 1, number)
    tags = {"did": "slash command"} if letter == "/" else {}
    return SimpleNamespace(step=step, tags=tags, tokens=1)


@pytest.mark.parametrize(
    "windows",
    [
        pytest.param("uauaua", id="turns that fit"),
        pytest.param("ucra ucra", id="whole turns"),
        pytest.param("ua ucrcrcr crcra", id="a long turn, with each result beside its call"),
        pytest.param("ucrcrcr aua", id="the rest of a long turn shares a window"),
        pytest.param("ucra /ucra", id="a command stays with its arguments"),
        pytest.param("ucrx ucra", id="an interruption stays with what it stopped"),
        pytest.param("ucrcra/", id="a last command is worth no window"),
    ],
)
def test_a_window_of_six_tokens_holds(windows):
    letters = windows.replace(" ", "")

    ends = window_ends((line(*each) for each in enumerate(letters, 1)), 6)

    assert " ".join(letters[a:z] for a, z in zip([0, *ends], ends, strict=False)) == windows


def test_where_nobody_speaks_there_is_no_window():
    assert window_ends([], 6) == window_ends([line(1, "/")], 6) == []
