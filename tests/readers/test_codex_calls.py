"""The calls of a current Codex rollout, most of which are made from scripts."""

import json
import re

import pytest

from oko.digest import Digester
from support.codex import CurrentCodex
from support.transcripts import LONG_AGO

MAKE = "text(await tools.exec_command({cmd: 'make'}))"


@pytest.fixture
def calls(tmp_path):
    def read(session):
        """Each call's text, with whether each of its results is an error."""
        events = session.events(tmp_path)
        results = [event for event in events if event.type == "tool_result"]
        return [
            (call.text, [result.is_error for result in results if result.call_id == call.call_id])
            for call in events
            if call.type == "tool_call"
        ]

    return read


def test_a_script_is_stored_as_the_commands_that_it_ran(calls):
    session = CurrentCodex().script("for (const cmd of all) await tools.exec_command({cmd})")
    session.ran("make", "boom", 2).ran("ls", cwd="file:///work/a%20b").printed()

    assert calls(session) == [("make", [True]), ("ls\nworkdir: /work/a b", [False])]


@pytest.mark.parametrize(("status", "script"), [("completed", "completed"), ("failed", "failed")])
def test_an_edit_is_stored_as_its_patch(calls, status, script):
    changes = {"/a.py": {"type": "update", "unified_diff": "+x\n"}}
    session = CurrentCodex().script("await tools.apply_patch(patch)")
    session.item("FileChange", id="exec-1", changes=changes, status=status).printed("", script)

    assert calls(session) == [("*** Update File: /a.py\n+x", [status == "failed"])]


@pytest.mark.parametrize("source", ["text(1 + 1)", "text(await tools.web__run({q: 'a'}))"])
def test_a_script_that_ran_no_command_is_kept(calls, source):
    assert calls(CurrentCodex().script(source).printed("2")) == [(source, [None])]


def test_a_blocked_command_is_a_failure(calls):
    assert calls(CurrentCodex().script(MAKE).printed("Blocked", "failed")) == [("make", [True])]


def test_a_script_that_breaks_after_a_command_is_a_failure_of_its_own(calls):
    session = CurrentCodex().script(f"{MAKE}; x()").ran("make").printed("No x", "failed")

    assert calls(session) == [(f"{MAKE}; x()", [True]), ("make", [False])]


def test_without_items_the_printed_exit_code_counts(calls):
    printed = json.dumps({"exit_code": 2, "output": "boom"})

    assert calls(CurrentCodex().script(MAKE).printed(printed)) == [("make", [True])]


def test_a_command_that_outlasts_its_script_is_one_call(calls):
    session = CurrentCodex().script(MAKE).printed("half", "running with cell ID 1").done()

    assert calls(session) == [("make", [])]
    assert calls(session.ran("make", code=2)) == [("make", [True])]


def test_scripts_that_overlap_keep_their_own_results(calls):
    session = CurrentCodex().script(MAKE).script(MAKE.replace("make", "ls"), "call_2")
    session.ran("ls").ran("make", code=2).printed().printed(call_id="call_2")

    assert calls(session) == [("make", [True]), ("ls", [False])]


def test_a_direct_call_is_not_stored_again_from_its_item(calls):
    quick = CurrentCodex().function("exec_command", cmd="make").ran("make", code=2, id="call_1")
    slow = CurrentCodex().function("exec_command", cmd="make")
    slow.output("Wall time: 1\nProcess running with session ID 7\nOutput:\nhalf")

    assert calls(quick.output("boom")) == [("make", [True])]
    assert calls(slow.ran("make", code=2, id="call_1")) == [("make", [True])]


def test_a_shell_escape_is_not_the_agents_call(calls):
    assert calls(CurrentCodex().ran("ls", source="user_shell")) == []


def test_a_patch_that_does_not_apply_is_a_failure(calls):
    session = CurrentCodex().function("apply_patch").output("apply_patch verification failed: no")

    assert calls(session) == [("{}", [True])]


def test_a_subagents_task_and_report_are_kept(tmp_path):
    session = CurrentCodex().between(
        "/root", "/root/a", {"text": "Task:"}, {"encrypted_content": "gAAAA" * 20}
    )
    session.between("/root/a/b", "/root/a", {"text": "All well"})

    assert [(event.sender, event.text) for event in session.events(tmp_path)] == [
        ("agent", "Task:\n[encrypted]"),
        ("agent", "All well"),
    ]


def test_the_digest_has_a_scripts_failures_and_commits(tmp_path):
    session = CurrentCodex().user("Ship it").script(MAKE).ran("make", "boom", 2).printed()
    session.between("/root/a", "/root", {"text": "All well"})
    session.script("await tools.exec_command({cmd})", "call_2")
    session.ran("git commit -am Ship", "[main 1234abc] Ship\n", cwd="file:///work/other")
    session.printed(call_id="call_2").done()

    activity = Digester({}, LONG_AGO, re.compile("waiting")).digest(session.events(tmp_path))

    assert [(failure.input, failure.error) for failure in activity.failed] == [("make", "boom")]
    assert [(c.revision, c.directory) for c in activity.commits] == [("1234abc", "/work/other")]
    assert [turn.calls for turn in activity.turns] == [2]
