"""Transcript Lake's export rows."""

import pytest

from oko.refusals import Refusal
from support.transcripts import Lake, operator_texts


@pytest.mark.parametrize(
    ("runtime", "extra", "is_operators"),
    [
        ("never-heard-of", {}, True),
        ("omp", {"attribution": "agent"}, False),
        ("omp", {"steering": True}, False),
        ("omp", {"synthetic": True}, False),
        ("omp", {"synthetic": True, "steering": True, "attribution": "user"}, True),
        ("claude", {"sidechain": True}, False),
        ("claude", {"prompt_source": "sdk"}, False),
        ("claude", {"prompt_source": "sdk", "entrypoint": "claude-vscode"}, True),
        ("claude", {"prompt_source": "system"}, False),
        ("claude", {"prompt_source": "typed"}, True),
        ("claude", {"sender_session": "claude:supervisor"}, False),
        ("droid", {"visibility": "llm_only"}, False),
    ],
)
def test_recorded_provenance_decides(read, runtime, extra, is_operators):
    transcript = read(Lake(runtime=runtime).user("Carry on", **extra))

    assert transcript.session_key == f"{runtime}:s-1"
    assert operator_texts(transcript) == ["Carry on"] * is_operators


@pytest.mark.parametrize(
    "text",
    [
        "[Request interrupted by user]",
        "<command-name>/clear</command-name>",
        "<local-command-stdout>ok</local-command-stdout>",
        "<task-notification>done</task-notification>",
        "This session is being continued from a previous conversation that ran out of context. …",
    ],
)
def test_an_unflagged_envelope_is_not_a_message(read, text):
    assert operator_texts(read(Lake().user(text))) == []


def test_rows_of_one_instant_are_put_back_in_order(read):
    session = Lake().row("tool_result", "ok", tool_use_id="a")
    session.row("tool_call", "{}", 0, tool_use_id="a").agent("I will look.", 0)

    assert [e.type for e in read(session).events()] == ["assistant", "tool_call", "tool_result"]


@pytest.mark.parametrize(("source", "own_turns"), [({"source": "cli"}, ["Second"]), ({}, [])])
def test_a_codex_forks_replay_is_left_out(read, source, own_turns):
    def header(session, file, **extra):
        extra |= {"kind": "session_meta", "cli_version": "0.100.0", "source_stem_hash": file}
        return session.row("meta", "", **extra)

    read(header(Lake("fork", runtime="codex"), "fork-file", **source))
    parent = header(Lake(runtime="codex"), "own-file", source="cli").turn("First")
    header(parent, "fork-file", source="cli").user("First", 0.001, source_stem_hash="fork-file")
    parent.user("Second", 0.4, source_stem_hash="fork-file")

    assert operator_texts(read(parent)) == ["First", *own_turns]
    without_fork = read(parent)
    without_fork.forgotten = {"codex:fork"}
    assert [event.text for event in without_fork.events()] == ["First", "Done."]


def test_a_reminder_joined_to_the_end_is_not_typed(read):
    session = Lake().user("Fix it\n<system-reminder>Be brief</system-reminder>")

    assert operator_texts(read(session)) == ["Fix it"]


def test_a_later_schema_is_refused_by_name(read):
    session = Lake().user("Hello")
    session.records[0]["lake_schema"] = "oko-import-v2"

    with pytest.raises(Refusal, match=r"oko-import-v2.*upgrade Oko"):
        read(session)


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_a_programs_prompts_count_only_when_scripts_do(read, runtime):
    session = Lake(runtime=runtime)
    if runtime == "codex":
        session.row("meta", "", kind="session_meta", source="exec").user("Lint it")
    else:
        session.user("Lint it", prompt_source="sdk")

    [prompt] = read(session).events()
    assert (prompt.sender, prompt.extra["scripted"]) == ("harness", True)
    counting = read(session)
    counting.scripts_count = True
    assert operator_texts(counting) == ["Lint it"]


def test_a_codex_row_that_is_all_envelope_is_not_a_message(read):
    session = Lake(runtime="codex").user("<subagent_notification>done</subagent_notification>")

    assert operator_texts(read(session.user("Go on"))) == ["Go on"]


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_words_said_again_at_one_time_are_two_turns(read, runtime):
    session = Lake(runtime=runtime).user("No").agent("Sorry.", 0).user("No", 0)

    assert len({e.record_id for e in read(session).events() if e.text == "No"}) == 2


def test_a_row_that_an_upgraded_lake_stored_again_is_one_turn(read):
    session = Lake().user("No").agent("Sorry.", 0).user("No", 0, prompt_source="typed")

    assert len({e.record_id for e in read(session).events() if e.text == "No"}) == 1
