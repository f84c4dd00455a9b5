"""Files that change, copies of one history, and one session from two sources."""

import copy
import os
import sys
from datetime import timedelta

import pytest

from support.transcripts import LONG_AGO, Claude, Codex, Droid, Kimi, Lake, Pi

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NATIVE = (Claude, Codex, Pi, Droid, Kimi)


def index(oko, *arguments, **options):
    return oko.json("run", "--no-judge", *arguments, **options)["intake"]


def said(oko):
    return sorted((m["sessionKey"], m["text"]) for m in oko.json("messages", "list"))


def test_each_runtimes_own_setting_names_its_folder(oko, tmp_path):
    moved = tmp_path / "moved"
    for session in (Claude(), Codex(), Pi(app="pi"), Droid(), Kimi()):
        session.turn("Hello").write(moved)
    Pi().turn("Hello").write(oko.user_home)

    index(
        oko,
        CLAUDE_CONFIG_DIR=moved / ".claude",
        CODEX_HOME=moved / ".codex",
        PI_CODING_AGENT_DIR=moved / ".pi" / "agent",
        FACTORY_HOME_OVERRIDE=moved,
        KIMI_CODE_HOME=moved / ".kimi-code",
    )

    runtimes = [key.partition(":")[0] for key, _ in said(oko)]
    assert runtimes == ["claude", "codex", "droid", "kimi", "omp", "pi"]


def test_a_file_read_after_each_record_gives_what_one_read_gives(oko):
    sessions = [writer().turn("yes").turn("yes") for writer in NATIVE]
    for length in range(2, 9):
        for session in sessions:
            session.write(oko.user_home, b"".join(session.data().splitlines(True)[:length]))
        index(oko)

    counts = [(s["messages"], s["events"]) for s in oko.json("sessions", "list")]
    assert counts == [(2, 4)] * len(NATIVE)


def test_a_file_that_shrinks_is_rewritten_or_vanishes_loses_nothing(oko, model):
    session = Claude().turn("First", "One").turn("Second", "Two").turn("Third", "Three")
    path = session.write(oko.user_home)
    oko("run")
    ids = [message["messageId"] for message in oko.json("messages", "list")]
    model.calls.clear()

    del session.records[:4]
    session.write(oko.user_home)
    oko("run")
    session.records += Claude(start=session.now).turn("Fourth").records
    session.write(oko.user_home)
    oko("run")
    path.unlink()
    oko("run")

    messages = oko.json("messages", "list")
    assert [m["text"] for m in messages] == ["First", "Second", "Third", "Fourth"]
    assert [m["messageId"] for m in messages[:3]] == ids
    assert [m["source"]["line"] for m in messages[2:]] == [1, 3]
    assert model.asked("reading") == model.asked("review") == ["Fourth"]


def test_files_that_cannot_be_read_are_named_and_the_others_are_read(oko):
    folder = Codex().turn("Kept").write(oko.user_home).parent
    (folder / "dangling.jsonl").symlink_to("absent")
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "cut.jsonl.zst").write_bytes(zstd.compress(Codex("cut").turns(99).data())[:-9])

    report = oko.json("run", "--no-judge", status=1)

    assert not report["complete"]
    names = sorted(file["path"].removeprefix(f"{folder}/") for file in report["intake"]["unread"])
    assert names == ["cut.jsonl.zst", "dangling.jsonl", "pipe.jsonl"]
    assert oko.texts() == ["Kept"]


def test_a_compressed_rollout_counts_once_alone_or_beside_its_plain_form(oko):
    session = Codex().turn("First")
    plain = session.write(oko.user_home)
    packed = plain.with_suffix(".jsonl.zst")
    packed.write_bytes(zstd.compress(session.data()))
    session.turn("Second").write(oko.user_home)

    def paths():
        index(oko)
        return [(m["text"], m["source"]["path"]) for m in oko.json("messages", "list")]

    assert paths() == [("First", str(plain)), ("Second", str(plain))]
    packed.write_bytes(zstd.compress(session.turn("Third").data()))
    plain.unlink()
    assert paths() == [(text, str(packed)) for text in ("First", "Second", "Third")]


def test_text_that_postgres_cannot_hold_is_stored_and_untimed_turns_stay_apart(oko):
    session = Droid().turn("ODD").turn("yes").turn("yes")
    for record in session.records[1:]:
        del record["timestamp"], record["id"]
    session.write(oko.user_home, session.data().replace(b"ODD", rb"a\u0000\ud83d" + b"\xffz"))

    index(oko)

    messages = [(m["text"], m["at"]) for m in oko.json("messages", "list")]
    assert messages == [("a\ufffd\ufffd\ufffdz", None), ("yes", None), ("yes", None)]


def test_an_early_pi_file_that_gains_ids_is_not_doubled(oko):
    session = Pi().turn("Hello")
    early = copy.deepcopy(session)
    for record in early.records[1:]:
        del record["id"]
    early.write(oko.user_home)
    index(oko)

    session.write(oko.user_home)

    assert index(oko)["events"] == 0


def histories():
    """For each runtime, a session and a later one that copies it and goes on."""
    later = LONG_AGO + timedelta(hours=1)
    for writer, fork in (
        (Claude, Claude("fork", start=later)),
        (Codex, Codex("fork", start=later, forked_from_id="parent")),
        (Pi, Pi("fork", start=later, branchedFrom="parent.jsonl")),
        (Kimi, Kimi("fork", start=later, forkedFrom="parent")),
    ):
        parent = writer("parent").turn("Start").turn("yes")
        copied = copy.deepcopy(parent.records[writer is Pi :])
        if writer is Codex:  # its copy follows the header at once
            fork.records.pop()
            fork.tick(-5)
        for record in copied:
            if writer is Claude:
                record["sessionId"] = "fork"
            elif writer is Codex:
                record["timestamp"] = fork.tick(0.001)
        fork.records += copied
        yield parent, fork.turn("yes")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["parent first", "fork first"])
def test_a_copied_history_counts_once_whichever_is_read_first(oko, order):
    for which in order:
        for pair in histories():
            pair[which].write(oko.user_home)
        index(oko)

    assert [(key.replace("session_", ""), text) for key, text in said(oko)] == [
        (f"{runtime}:{session}", text)
        for runtime in ("claude", "codex", "kimi", "omp")
        for session, text in (("fork", "yes"), ("parent", "Start"), ("parent", "yes"))
    ]


def test_a_session_later_read_through_the_lake_keeps_its_judgments(oko, model):
    native = Claude().turn("Deploy feature/a-very-long-branch-name", "Deployed main.")
    native.record("attachment", attachment={"type": "queued_command", "prompt": "Typed mid-turn"})
    native.call("git log", "abc").turn("Wrong branch").write(oko.user_home)
    oko("run")
    before, defects = oko.json("messages", "list"), oko.json("defects", "list")
    model.calls.clear()

    lake = Lake().turn("Deploy feature/[masked:token:23:0123abcd]", "Deployed main.")
    lake.row("meta", "").call("git log", "abc").turn("Wrong branch").write(oko.user_home)
    report = oko.json("run")

    assert (report["intake"]["read"], report["intake"]["events"], model.calls) == (1, 0, [])
    assert (oko.json("messages", "list"), oko.json("defects", "list")) == (before, defects)
    assert [message["text"] for message in before][1] == "Typed mid-turn"
    assert len(oko.json("sessions", "list")) == 1


def test_an_ambiguous_match_between_sources_is_refused(oko):
    native = Claude().user("Use key one")
    native.tick(-5)
    native.user("Use key two").write(oko.user_home)
    index(oko)

    Lake().user("Use key [masked:token:3:0123abcd]").write(oko.user_home)

    assert "will not guess" in oko("run", "--no-judge", status=1).stderr
    assert oko.texts() == ["Use key one", "Use key two"]


def test_an_export_rewritten_by_an_upgraded_lake_adds_only_what_is_new(oko):
    secret = "ghp_" + "a1B2" * 9
    old = Lake(runtime="omp").user("Use [masked:entropy:40:0123abcd]")
    old.row("tool_call", "", call_id="a").agent("Done.").write(oko.user_home)
    index(oko)

    new = Lake(runtime="omp").user(f"Use {secret}", eventId="m1")
    new.row("tool_call", '{"command": "ls"}', call_id="a").user(f"And {secret}", 2).agent(
        "Done.", 3
    )
    for row in new.records:
        row["uuid"] = row["uuid"][::-1]
    new.write(oko.user_home)

    assert index(oko)["events"] == 1
    events = oko.json("sessions", "show", "s-1")["transcript"]
    assert [event["type"] for event in events] == ["user", "tool_call", "user", "assistant"]
    assert events[2]["text"].startswith("And [masked:token]")


def test_replays_count_once_and_a_shared_call_id_leaves_the_outcome_unrecorded(oko):
    session = Lake().user("Go").call("make", is_error=True).call("ls")
    session.records += copy.deepcopy(session.records)
    for command in ("rm a", "rm b"):
        session.row("tool_call", command, tool_use_id="shared")
        session.row("tool_result", "ok", tool_use_id="shared")
    session.row("tool_call", "sleep 9", tool_use_id="unanswered").write(oko.user_home)

    index(oko)

    events = oko.json("sessions", "show", "s-1")["transcript"]
    assert oko.texts() == ["Go"]
    assert [(e["text"], e["outcome"]) for e in events if e["type"] == "tool_call"] == [
        ("make", "refused"),
        ("ls", "ran"),
        *((command, "unrecorded") for command in ("rm a", "rm b", "sleep 9")),
    ]


def test_a_thread_whose_one_time_moves_as_it_grows_is_not_doubled(oko):
    for prompts in (["One"], ["One", "Two"]):
        thread = Lake(runtime="zed", start=LONG_AGO + timedelta(minutes=len(prompts)))
        for prompt in prompts:
            thread.user(prompt, 0)
        thread.write(oko.user_home)
        index(oko)

    assert oko.texts() == ["One", "Two"]


def test_a_message_known_only_from_the_queue_counts_once_in_a_continued_session(oko):
    parent, fork = Claude("parent"), Claude("fork")
    parent.record("queue-operation", operation="enqueue", content="Mid-turn", uuid=None)
    parent.record("queue-operation", operation="remove", reason="absorbed_mid_turn", uuid=None)
    fork.records = [record | {"sessionId": "fork"} for record in parent.records]
    parent.write(oko.user_home)
    fork.turn("Go on").write(oko.user_home)

    index(oko)

    assert said(oko) == [("claude:fork", "Go on"), ("claude:parent", "Mid-turn")]
