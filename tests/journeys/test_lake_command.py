"""`oko lake` and the archived read, through a scripted Transcript Lake."""

import pytest

from support.transcript_lake import AGES, archive_of, install
from support.transcripts import Claude, Lake


def adopt(oko, *flags, source="claude", **options):
    root = oko.user_home / ".claude" / "projects"
    return oko("lake", "adopt", "--source", source, "--root", root, *flags, **options)


@pytest.mark.parametrize("age", AGES)
def test_the_list_of_runtimes_is_the_lakes_own(oko, age):
    install(oko, age)

    rows = oko.json("lake", "sources")

    names = ", ".join(row["runtime"] for row in rows)
    assert ("gemini" in names) == (age == "now")
    assert rows[0]["roots"] == [str(oko.user_home / ".claude" / "projects")]
    assert (rows[0]["selected"], rows[0]["reader"]) == (False, "transcript-lake")
    refusal = adopt(oko, source="pi", status=1).stderr
    assert refusal == f"oko: Transcript Lake does not read pi; it reads {names}\n"


def test_a_runtime_in_error_is_listed_and_fails_the_command(oko):
    install(oko, "now", sources=(1, [{"runtime": "kimi", "mode": "error", "error": "denied"}], ""))

    assert oko.json("lake", "sources", status=1)[0]["error"] == "denied"


@pytest.mark.parametrize("age", ["sep", "now"])
def test_adopting_indexes_the_projection_and_repeats_as_unchanged(oko, age, tmp_path):
    install(oko, age)
    oko.environment["LAKE_DATA"] = tmp_path / "new lake"
    Lake().turn("Confidential words").write(archive_of(oko))
    Claude("native").turn("Not in the projection").write(oko.user_home)
    root = oko.user_home / ".claude" / "projects"

    first, second = (
        oko.json("lake", "adopt", "--source", "claude", "--root", root) for _ in range(2)
    )

    keys = ("status", "imported", "unchanged", "conflicting", "rejected", "pending")
    assert [first[key] for key in keys] == ["adopted", 1, 0, 0, 0, 1]
    assert [second[key] for key in keys] == ["unchanged", 0, 1, 0, 0, 1]
    assert first["catalogue"] == second["catalogue"] == {"sessions": 1, "messages": 1, "events": 2}
    assert "follows this root alone" in first["notice"]
    assert "Confidential" not in str(first)


@pytest.mark.parametrize(
    ("said", "next_step"),
    [
        ("hooks is not an adoptable transcript runtime", "oko lake sources"),
        ("could not resolve source root /x", "oko lake sources"),
        ("source root is not a directory", "oko lake sources"),
        ("/x is not a discovered claude transcript root", "oko lake sources"),
        ("/x contains no supported claude transcript files", "oko lake sources"),
        ("no records accepted by the claude adapter", "oko lake sources"),
        ("invalid complete JSON record in a:3; no source data was ingested", "mend or move"),
        ("unsupported claude record type 'mode'; no source data was ingested", "stream"),
        ("transcript escaped its selected source root", "remove the link"),
        ("write was incomplete; selection was not changed", "try again"),
        ("state writer lock is held by host pid 7", "when that writer has finished"),
        ("TRANSCRIPT_LAKE_SECRET_FORMATS is required", "set that variable"),
    ],
)
def test_the_lakes_refusal_is_passed_on_with_the_next_step(oko, said, next_step):
    install(oko, "now", adopt=(1, "", said))

    result = adopt(oko, "--json", status=1)

    assert result.stdout == ""
    assert next_step in result.stderr.partition(said)[2]


def test_a_lake_too_old_to_adopt_or_asked_to_skip_lines_is_refused(oko):
    install(oko, "aug")

    assert "unknown command: adopt; update Transcript Lake" in adopt(oko, status=1).stderr
    assert "for the built-in reader" in adopt(oko, "--skip-malformed", status=1).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"imported": "1"}, "imported: Input should be a valid integer"),
        ({"unchanged": 5}, "do not add up"),
        ({"status": "unchanged"}, "contradicts"),
        ({}, "names another source"),
        (None, "printed no JSON"),
    ],
)
def test_an_invalid_receipt_is_no_success(oko, change, cause):
    receipt = {"status": "adopted", "sourceId": "x", "runtime": "claude", "root": "/other"}
    receipt |= {"dataDir": "/x", "candidateFiles": 1, "imported": 1, "unchanged": 0}
    printed = "Adopted!" if change is None else receipt | {"pendingIncompleteLines": 0} | change
    install(oko, "now", adopt=(0, printed, ""))

    result = adopt(oko, status=1)

    assert (result.stdout, cause in result.stderr) == ("", True)


def archived():
    session = Lake(runtime="claude").turn("First").turn("Second")
    return session.user("Go on", attribution="agent").turn("Third")


@pytest.mark.parametrize("has_live_file", [False, True])
def test_a_named_session_with_no_export_is_read_from_the_archive(oko, has_live_file):
    install(oko, "now")
    archived().write(archive_of(oko))
    if has_live_file:
        Claude().turn("First").write(oko.user_home)

    oko("run", "--no-judge", "--session", "s-1")

    assert oko.texts() == ["First", "Second", "Third"]
    archived().write(oko.user_home)
    oko("run", "--no-judge")
    assert oko.texts() == ["First", "Second", "Third"]


@pytest.mark.parametrize("age", ["aug", "sep"])
def test_an_archive_without_senders_is_refused(oko, age):
    install(oko, age)
    archived().write(archive_of(oko))

    refusal = oko("run", "--no-judge", "--session", "claude:s-1", status=1).stderr

    for part in ("session s-1 at 2025-03-01 09:00:05", "observed: missing", "update Transcript"):
        assert part in refusal
    assert oko.texts() == []


def test_a_refused_archive_still_lets_the_live_file_be_read(oko):
    event = {"ts": "2025-03-01 09:00:05", "event_type": "user", "text": "Archived", "extra": "{}"}
    install(oko, "now", show=(0, {"runtime": "claude", "events": [event]}, ""))
    Claude().turn("Live").write(oko.user_home)

    report = oko.json("run", "--no-judge", "--session", "s-1", status=1)

    assert 'observed: "{}"' in report["refusal"]
    assert oko.texts() == ["Live"]


def test_a_session_that_the_lake_lacks_is_read_live(oko):
    install(oko, "aug")
    Claude().turn("Live").write(oko.user_home)

    oko("run", "--no-judge", "--session", "s-1")

    assert oko.texts() == ["Live"]
    assert "no session is named" in oko("run", "--session", "absent", status=1).stderr


def test_an_export_outlives_a_shorter_live_file(oko):
    install(oko, "now", show=(1, "", "must not be asked"))
    archived().write(oko.user_home)
    Claude().turn("First").write(oko.user_home)

    oko("run", "--no-judge", "--session", "s-1")

    assert oko.texts() == ["First", "Second", "Third"]
