"""What each release wrote still opens whole, and what it offered is still there.

Each `release-*` folder was written by that release, through `record.py`. Never edit one.
"""

import hashlib
import json
import re
import shutil
import subprocess
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from oko.one_offs import ONE_OFF_VERSION
from support.transcripts import Claude
from support.web import Served
from upgrade.interface import (
    broken,
    command_lines,
    differences,
    key_lines,
    printed_lines,
    route_lines,
)
from upgrade.record import CHANGING_READS, FOLDER, HOST, migration_lines
from upgrade.story import Story

RELEASES = sorted(Path(__file__).parent.glob("release-*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def lines(release, name):
    return (release / f"{name}.txt").read_text("utf-8").splitlines()


def load_store(oko, release, edit=lambda script: script):
    """Puts the release's database in the place of the test's own, with no migration applied."""
    [(programs,)] = oko.sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'")

    def run(program, *arguments, given):
        command = [Path(programs, program), *arguments]
        done = subprocess.run(command, input=given, capture_output=True, env=oko.variables())
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    with zipfile.ZipFile(release / "backup.zip") as backup:
        script = run("pg_restore", "--no-owner", "--file=-", given=backup.read("store.dump"))
    oko.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    url = oko.environment["OKO_DATABASE_URL"]
    run("psql", "--set=ON_ERROR_STOP=1", f"--dbname={url}", given=edit(script.decode()).encode())
    oko.environment |= {"OKO_HOST": HOST, "TZ": "UTC"}


def recorded_reads(release):
    reads = json.loads((release / "reads.json").read_text("utf-8"))
    # A detector's name starts with the question's version, and only the rest must hold.
    one_offs = reads["oneoff list --all"]
    one_offs["detector"] = re.sub(r"^\d+", str(ONE_OFF_VERSION), one_offs["detector"])
    # The brief's text is prose for an agent. The entries beside it must hold.
    brief = reads["brief --product shop"]
    del brief["text"], brief["tokens"]
    # A mark that agreed with its verdict wrongly lost the verdict's quotes to the reading's.
    for task in (
        *reads["tasks list"],
        *(v for k, v in reads.items() if k.startswith("tasks show")),
    ):
        if task["marked"] and task["state"] == "not_done":
            for record in (task, *task["evidence"]):
                del record["judgmentId"]
    return reads


def assert_same_reads(oko, reads):
    now = {read: oko.json(*read.split()) for read in reads}
    changed = [line for read in reads for line in differences(reads[read], now[read], read)]
    assert not changed, "\n".join(changed)


@each_release
def test_its_migrations_are_unchanged(release):
    assert broken(lines(release, "migrations"), migration_lines()) == []


@each_release
def test_its_commands_and_flags_are_still_there(release):
    assert broken(lines(release, "commands"), command_lines()) == []


@each_release
def test_its_routes_and_pages_are_still_there(oko, release):
    load_store(oko, release)
    served = Served(oko, "--no-workers")

    assert broken(lines(release, "routes"), route_lines(served.get("/openapi.json").json())) == []
    for address in lines(release, "pages"):
        served.get(address)


@pytest.mark.slow
def test_the_same_work_still_prints_every_key(oko, server, workshop):
    printed = set(printed_lines(Story(oko, server, workshop).tell()))

    for release in RELEASES:
        assert broken(lines(release, "printed-keys"), printed) == []


@each_release
def test_its_store_gives_every_value_that_it_gave(oko, release):
    load_store(oko, release)

    assert_same_reads(oko, recorded_reads(release))
    keys = (line for read in CHANGING_READS for line in key_lines(oko.json(*read.split()), read))
    assert broken(lines(release, "read-keys"), keys) == []


@each_release
def test_its_backup_is_restored(standalone, release):
    oko = standalone(OKO_HOST=HOST, TZ="UTC")

    oko("restore", release / "backup.zip")

    lists = {read: value for read, value in recorded_reads(release).items() if "show" not in read}
    assert lists["evidence verify"]["verified"] > 0
    assert_same_reads(oko, lists)


@each_release
def test_a_run_finishes_what_it_left_and_asks_nothing_twice(oko, model, release):
    def with_the_same_model(script):
        """Its open jobs wait for the model at a port that was free then."""
        [old] = set(re.findall(r"\bjudge\.([0-9a-f]{12})\b", script))
        new = hashlib.sha256(f"scripted at {model.origin}".encode()).hexdigest()[:12]
        return script.replace(old, new)

    load_store(oko, release, with_the_same_model)
    shutil.unpack_archive(release / "transcripts.zip", oko.user_home)
    reads, unanswered = recorded_reads(release), lines(release, "unanswered")

    report = oko.json("run")

    assert (report["complete"], report["refusal"]) == (True, None)
    assert sorted(model.asked("reading")) == unanswered
    # A follow-up names a request, and then what it lacks.
    asked = [(call.question, call.text.partition(" Missing: ")[0]) for call in model.calls]
    assert {text for _, text in asked} == set(unanswered)
    assert len(asked) == len(set(asked))
    assert oko.texts() == [message["text"] for message in reads["messages list"]]
    tasks = {task["id"]: task["state"] for task in oko.json("tasks", "list")}
    assert {task["id"]: task["state"] for task in reads["tasks list"]}.items() <= tasks.items()
    moved = json.dumps(reads["defects list --all"]).replace(str(FOLDER), str(oko.folder))
    assert_same_reads(oko, {"defects list --all": json.loads(moved)})
    assert oko.json("evidence", "verify")["failed"] == []


@each_release
def test_its_one_offs_stand_as_a_session_grows_until_they_are_rejudged(oko, model, release):
    def sync(*flags):
        model.calls.clear()
        found = oko.json("index", "sync", "--session", "orders", *flags)["findings"]
        asked = (call for call in model.calls if call.question == "oneoff")
        return found, [event["text"] for call in asked for event in call.events if "call" in event]

    load_store(oko, release, lambda script: script.replace(str(FOLDER), str(oko.folder)))
    oko.sql("UPDATE passes SET state = 'cancelled', ended_at = now() WHERE ended_at IS NULL")
    shutil.unpack_archive(release / "transcripts.zip", oko.user_home)
    [old] = oko.json("oneoff", "list")["findings"]
    later = Claude("orders", start=datetime.fromisoformat(old["at"]) + timedelta(hours=1))
    later.records = [{}] * 100  # so that its ids are new
    with (oko.user_home / later.place()).open("a") as transcript:
        for record in later.user("Deploy it").call("./deploy").records[100:]:
            transcript.write(json.dumps(record) + "\n")

    [kept], shown = sync()

    assert (kept["judgmentId"], shown) == (old["judgmentId"], ["./deploy"])
    [new], shown = sync("--rejudge")
    assert new["judgmentId"] != old["judgmentId"]
    assert old["command"] in shown
    assert all(text.startswith(("psql", "git commit")) for text in shown)


@pytest.mark.parametrize(
    ("new", "found"),
    [
        ({"a": [{"b": 1, "more": 2}], "more": 3}, []),
        ({"a": [{"b": 2}]}, [".a[0].b was 1, and is 2"]),
        ({"a": [{"b": True}]}, [".a[0].b was 1, and is True"]),
        ({"a": [{}]}, [".a[0].b is gone"]),
        ({"a": []}, [".a was [{'b': 1}], and is []"]),
    ],
)
def test_only_an_added_key_is_no_difference(new, found):
    assert list(differences({"a": [{"b": 1}]}, new)) == found


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (["oko a", "oko a --b"], ["oko a", "oko a --c"], ["gone: oko a --b"]),
        (["oko a", "oko a --b required"], ["oko a"], []),
        (["oko a"], ["oko a", "oko a --b required"], ["oko a --b required"]),
        (["oko a"], ["oko a", "oko c", "oko c --b required"], []),
        (["POST /a"], ["POST /a", "POST /a takes .b required"], ["POST /a takes .b required"]),
    ],
)
def test_an_interface_breaks_by_losing_or_by_requiring(old, new, found):
    assert broken(old, new) == found
