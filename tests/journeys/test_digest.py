"""`oko sessions digest` and `oko sessions read`."""

import json
from datetime import timedelta

import pytest

from support.transcripts import LONG_AGO, Claude, Codex, Droid, Kimi, Pi, stamp

EVER = "2020-01-01T00:00:00Z"


def digest(oko, session="s-1", since=EVER):
    return json.loads(oko("sessions", "digest", session, "--since", since).stdout)


def texts(entries, key="text"):
    return [entry[key] for entry in entries]


@pytest.mark.parametrize("runtime", [Claude, Codex, Pi, Droid, Kimi])
def test_a_digest_tells_what_was_done_in_its_window(oko, workshop, runtime):
    revision = workshop.shop.commit({"a.py": "", "b c.py": ""}).partition("@")[2][:7]
    session = runtime(directory=str(workshop.shop.path)).turns(80)
    since = stamp(session.now + timedelta(seconds=1))
    failure = 1 if runtime is Codex else True
    session.user("Commit it").agent("Building first.")
    session.call("cargo build\necho built", "Blocking waiting for file lock\nerror: no", failure)
    session.call("git commit -am Mend", f"[main {revision}] Mend")
    session.call("cd /nowhere && git commit -am Lost", "[side 1234567] Lost")
    session.call("cat build.log", "[pid 4021337] listening")
    path = session.agent("Committed.").write(oko.user_home)

    found = digest(oko, "session_s-1" if runtime is Kimi else "s-1", since)

    assert texts(found["prompts"]) == ["Commit it"]
    assert texts(found["commands"], "input")[:2] == ["cargo build", "git commit -am Mend"]
    assert [(c["branch"], c["revision"], c["subject"]) for c in found["commits"]] == [
        ("main", revision, "Mend"),
        ("side", "1234567", "Lost"),
    ]
    assert texts(found["files"], "path") == ["a.py", "b c.py"]
    assert [cause[:15] for cause in found["unread"]] == ["commit 1234567:"]
    assert texts(found["failed"], "input") == ["cargo build"]
    assert "Blocking waiting for file lock" in found["waits"][0]["text"]
    assert texts(found["decisions"]) == ["Building first."]
    assert texts(found["toOperator"]) == ["Committed."]
    [turn] = found["turns"]
    assert (turn["calls"], turn["ended"]) == (4, True)
    assert 50 <= turn["seconds"] <= 55
    assert found["transcript"] == str(path)
    assert since < found["from"] < found["until"]
    assert 11 <= found["records"] <= 12
    assert found["commands"][0]["place"]["id"] in found["places"]
    assert len(set(found["places"])) == len(found["places"])
    assert "not adopted" in found["harnessUnread"]


def test_a_digest_tells_what_happened_to_the_session(oko, workshop):
    Claude("worker").turn("Begin").write(oko.user_home)
    key = workshop.executor("worker", None, "--supervisor", "claude:lead")
    oko("sessions", "role", "adopt", "claude:outsider", "--supervisor")
    oko("sessions", "send", key, "--text", "Stop", "--from", "claude:outsider")

    found = digest(oko, "worker")

    assert (found["session"], found["placement"]["supervisor"]) == (key, "claude:lead")
    assert found["roleDivergence"] == {
        "recorded": ["claude:lead"],
        "wroteToIt": ["claude:outsider"],
    }
    assert texts(found["posts"], "where") == ["inbox"]
    assert texts(found["harnessGaps"], "missing") == ["pane", "inbox reader"]
    assert found["harnessGaps"][1]["command"].startswith("claude --resume worker")
    (oko.user_home / ".claude" / "settings.json").write_text(oko("sessions", "hooks").stdout)
    plain = oko("sessions", "digest", key, "--since", EVER, "--plain").stdout
    assert all(line in plain for line in ("harnessGaps: 1", "text: Begin"))

    oko.sql("INSERT INTO interruptions (at, session, by, how) VALUES (NULL, %s, '', 'ended')", key)
    refused = oko("sessions", "digest", key, "--since", EVER, status=1)
    assert "interruption 1 of claude:worker is kept with no readable time" in refused.stderr


def test_a_reading_cites_places_and_goes_stale(oko):
    session = Claude().turn("Begin")
    session.write(oko.user_home)
    read = ("sessions", "read", "s-1", "--text", "It began", "--place")

    assert "no place of that digest" in oko(*read, "s-1-9", status=1).stderr
    oko(*read, "s-1-0")
    assert digest(oko)["reading"]["stale"] is None
    session.turn("Go on").write(oko.user_home)
    assert "has written since" in oko.json("sessions", "read", "s-1")["stale"]


def test_a_digest_reads_only_the_end_of_the_file(oko):
    session = Claude().turns(200)
    first, rest = session.data().split(b"\n", 1)
    session.write(oko.user_home, first + b"\n{broken\n" + rest)

    assert digest(oko, since=stamp(session.now - timedelta(seconds=5)))["unread"] == []
    assert "1 line" in digest(oko, since=stamp(LONG_AGO))["unread"][0]


def test_the_refusals_of_a_digest(oko):
    def refusal(*arguments, status=2):
        return oko("sessions", "digest", *arguments, status=status).stderr

    assert "oko sessions digest requires <id>" in refusal()
    assert "oko sessions digest requires --since <text>" in refusal("s-1")
    assert "2026-01-01T08:00:00Z; today is not one: " in refusal("s-1", "--since", "today")
    absent = refusal("s-1", "--since", EVER, status=1)
    assert "no transcript of session s-1 is on this machine (looked in " in absent
    path = Codex().turn("Begin").write(oko.user_home)
    packed = path.rename(f"{path}.zst")
    unreadable = refusal("s-1", "--since", EVER, status=1)
    assert f"the end of the transcript {packed} cannot be read: " in unreadable


def test_a_branch_shows_the_history_that_it_took_over_and_says_so(oko):
    session = Pi(parentSession="earlier").turn("Begin").call("make")
    session.records[0]["timestamp"] = session.tick()
    session.turn("Go on").write(oko.user_home)

    found = digest(oko, since="5000d")

    assert (texts(found["prompts"]), found["inherited"]) == (["Begin", "Go on"], 2)
    assert texts(found["commands"], "input") == ["make"]


def test_files_come_from_the_edits_where_no_commit_holds_them(oko, workshop):
    revision = workshop.shop.commit({"a.py": ""}).partition("@")[2][:7]
    session = Claude(directory=str(workshop.shop.path)).user("Mend it")
    for name, has_failed in (("a.py", False), ("b.py", False), ("b.py", False), ("c.py", True)):
        session.call({"file_path": str(workshop.shop.path / name)}, "", has_failed, tool="Edit")
    session.call("git commit -qm Mend a.py && git log --oneline -1", f"{revision} Mend")
    session.call("sed -i s/a/b/ d.py > /tmp/log").call("git commit -q -m More")
    session.write(oko.user_home)

    found = digest(oko)

    assert [(c["revision"], c["subject"]) for c in found["commits"]] == [
        (revision, "Mend"),
        (None, "More"),
    ]
    assert [(f["revision"], f["path"]) for f in found["files"]] == [
        (revision, "a.py"),
        (None, "b.py"),
        (None, "d.py"),
    ]
    assert {file["place"]["id"] for file in found["files"]} <= {*found["places"]}


def test_steps_with_no_time_are_counted_at_the_last_time_before_them(oko):
    session = Codex().user("Begin").call("make", "built").agent("Done.")
    for record in session.records[1:]:
        del record["timestamp"]
    session.write(oko.user_home)

    found = digest(oko)

    assert (texts(found["prompts"]), texts(found["commands"], "input")) == (["Begin"], ["make"])
    assert "none is recorded" in found["unread"][0]
