"""`oko lake` where Transcript Lake is not installed."""

import json

from support.transcripts import Claude, Codex

COUNTS = ("status", "imported", "unchanged", "conflicting", "rejected", "pending")


def adopt(oko, root, *flags, source="claude", **options):
    result = oko("lake", "adopt", "--source", source, "--root", root, "--json", *flags, **options)
    return json.loads(result.stdout) if result.stdout else result.stderr


def counts(receipt):
    return [receipt[key] for key in COUNTS]


def test_a_root_is_adopted_whole_and_kept_for_later_runs(oko, tmp_path):
    session = Claude().turn("Confidential").turn("Second").raw({"type": "hologram"})
    root = session.write(tmp_path / "work", session.data() + b'{"type": "us').parents[1]
    Codex().turn("Elsewhere").write(oko.user_home)
    moved = {"CLAUDE_CONFIG_DIR": root.parent}
    listed = oko.json("lake", "sources", **moved)[0]
    assert (listed["runtime"], listed["roots"], listed["files"]) == ("claude", [str(root)], 1)

    receipt = adopt(oko, root, **moved)

    assert counts(receipt) == ["adopted", 1, 0, 0, 0, 1]
    assert (receipt["unknownTypes"], [receipt["sourceId"]]) == (
        {"hologram": 1},
        listed["sourceIds"],
    )
    assert receipt["catalogue"] == {"sessions": 1, "messages": 2, "events": 4}
    assert "Confidential" not in str(receipt)
    assert counts(adopt(oko, root)) == ["unchanged", 0, 1, 0, 0, 1]

    del session.records[0]
    session.write(tmp_path / "work")
    assert counts(adopt(oko, root)) == ["unchanged", 0, 1, 1, 0, 0]

    adopt(oko, oko.user_home / ".codex" / "sessions", source="codex")
    session.turn("Third").write(tmp_path / "work")
    oko("run", "--no-judge")
    assert sorted(oko.texts()) == ["Confidential", "Elsewhere", "Second", "Third"]


def test_a_malformed_line_refuses_the_whole_root_unless_it_is_skipped(oko):
    Claude("good").turn("Fine").write(oko.user_home)
    session = Claude("bad").turn("Also fine")
    path = session.write(oko.user_home, session.data() + b"Confidential rubbish\n")

    refusal = adopt(oko, path.parents[1], status=1)

    assert f"{path}:3: the line is not valid JSON" in refusal
    assert "Confidential" not in refusal
    assert oko.texts() == []
    assert not oko.json("lake", "sources")[0]["selected"]
    assert counts(adopt(oko, path.parents[1], "--skip-malformed")) == ["adopted", 2, 0, 0, 1, 0]


def test_an_unknown_runtime_a_stray_root_and_an_empty_one_are_refused(oko):
    root = oko.user_home / ".claude" / "projects"
    root.mkdir(parents=True)

    unknown = adopt(oko, root, source="aider", status=1)

    assert "does not read aider; it reads claude, codex, omp, pi, droid, kimi" in unknown
    assert "is not a discovered claude transcript root" in adopt(oko, root.parent, status=1)
    assert "contains no supported claude transcript files" in adopt(oko, root, status=1)
    Claude().raw({"type": "mode"}).write(oko.user_home)
    assert "holds no claude conversation" in adopt(oko, root, status=1)
