"""Gemini CLI, OpenCode, Copilot CLI and Cursor, from their folders to verdicts and digests."""

import json

from oko.questions.outcomes import NO_RESULTS
from support.more_transcripts import Copilot, Cursor, Gemini, GeminiDocument, OpenCode
from support.transcripts import Claude


def test_each_is_indexed_once_and_again_as_it_grows(oko):
    writers = (Copilot, Cursor, Gemini, GeminiDocument, OpenCode)
    sessions = [writer(f"{number}-long-session-id") for number, writer in enumerate(writers)]
    for words in ("Build it", "Build it again"):
        for session in sessions:
            session.user(f"{words}, {session.session}").call("make", "no rule", failed=True)
            session.agent("Built.").write(oko.user_home)
        oko("run", "--no-judge")

    assert sorted(message["text"] for message in oko.json("messages", "list")) == sorted(
        f"{words}, {s.session}" for words in ("Build it", "Build it again") for s in sessions
    )
    for session in sessions:
        asked = ("sessions", "digest", session.session, "--since", "2020-01-01T00:00:00Z")
        if isinstance(session, Cursor):
            assert "Cursor records no time" in oko(*asked, status=1).stderr
        else:
            assert [call["input"] for call in json.loads(oko(*asked).stdout)["failed"]] == [
                "make"
            ] * 2


def test_each_runtimes_own_setting_names_its_folder(oko, tmp_path):
    for writer in (Copilot, Cursor, Gemini, OpenCode):
        path = writer().turn(f"Hello, {writer.__name__}").write(tmp_path / "moved")
    moved = {
        "COPILOT_HOME": tmp_path / "moved/.copilot",
        "CURSOR_DATA_DIR": tmp_path / "moved/.cursor",
        "GEMINI_CLI_HOME": tmp_path / "moved",
        "OPENCODE_DB": path.parent,
    }

    oko("run", "--no-judge", **moved)

    assert len(oko.json("messages", "list")) == 4


def test_a_verdict_says_when_its_runtime_records_no_results(oko, model):
    for writer in (Cursor, Claude):
        session = writer().user(f"Build it, {writer.__name__}").call("make").agent("Built.")
        session.turn(f"Now ship it, {writer.__name__}").write(oko.user_home)

    oko("run")

    tasks = [json.dumps(task) for task in oko.json("tasks", "list")]
    judged = [task for task in tasks if "Build it" in task]
    assert {("Cursor" in task, NO_RESULTS in task) for task in judged} == {
        (True, True),
        (False, False),
    }
