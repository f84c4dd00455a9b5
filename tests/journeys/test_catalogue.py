"""`oko sessions` and `oko messages`."""

import pytest

from support.transcripts import Claude, Codex


def test_a_session_is_named_by_its_key_its_id_or_a_unique_prefix(oko):
    Claude("abc-1").turns(1).write(oko.user_home)
    Codex("abd-2").turns(2).write(oko.user_home)
    oko("run", "--no-judge")

    listed = {s["sessionKey"]: s["messages"] for s in oko.json("sessions", "list")}

    assert listed == {"claude:abc-1": 1, "codex:abd-2": 2}
    for name in ("codex:abd-2", "abd-2", "abd"):
        assert oko.json("sessions", "show", name)["sessionKey"] == "codex:abd-2"
    assert "ab names 2 sessions" in oko("sessions", "show", "ab", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        ("sessions", "show", "absent"),
        ("messages", "list", "--session", "absent"),
        ("messages", "list", "--product", "absent"),
        ("defects", "show", "absent"),
        ("passes", "show", "absent"),
        ("run", "--no-judge", "--session", "absent"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(oko, command):
    assert "is named absent" in oko(*command, status=1).stderr


def test_a_search_is_plain_text_in_any_case(oko):
    session = (
        Claude().turn("Make it 100% ŻÓŁTY").turn("Make it 1000 px").turn("'; DROP TABLE x; --")
    )
    session.write(oko.user_home)
    oko("run", "--no-judge")

    assert oko.texts("--search", "100%") == oko.texts("--search", "żółty") == ["Make it 100% ŻÓŁTY"]
    assert oko.texts("--search", "'; drop") == ["'; DROP TABLE x; --"]
    assert oko("messages", "list", "--search", "_").stdout == "No messages match.\n"
    assert oko.texts("--search", "rop tab") == ["'; DROP TABLE x; --"]


def test_control_characters_never_reach_the_terminal(oko, model):
    hostile = "wrong \x1b]0;title\x07\x1b[2J\x9b\r\u202e"
    Claude(directory=f"/work/{hostile}").turn("Go", hostile).turn(hostile).write(oko.user_home)

    for command in (
        ("run",),
        ("messages", "list"),
        ("messages", "list", "--json"),
        ("sessions", "list"),
        ("sessions", "show", "s-1", "--full"),
        ("reflection", "list"),
        ("defects", "list"),
        ("defects", "show", "defect-1"),
    ):
        printed = oko(*command).stdout
        assert "title" in printed
        assert not set(printed) & set("\x1b\x07\x9b\u202e")


def test_a_session_outlives_its_file(oko, model):
    path = Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    oko("run", "--no-judge")

    path.unlink()

    assert len(oko.json("run", "--session", "s-1")["defects"]) == 1


def test_a_bad_line_is_set_aside_and_the_rest_is_read(oko):
    session = Claude().turn("Before").raw({"type": "hologram"}).turn("After")
    first, *rest = session.data().splitlines(keepends=True)
    path = session.write(oko.user_home, b"".join([first, b'{"type": "user", "mess\n', *rest]))

    report = oko("run", "--no-judge").stdout

    assert f"{path}:2: the line is not valid JSON" in report
    assert "hologram (1)" in report
    assert oko.texts() == ["Before", "After"]
