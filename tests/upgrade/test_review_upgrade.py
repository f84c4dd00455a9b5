"""Release 1 judged without a review. What it found stands until `--rejudge`."""

import hashlib
import json
import re
import shutil
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from support.reviewing import answering, calls_of, run, shown
from support.scripted_judge import fault, good_review
from support.transcripts import LONG_AGO, Claude
from upgrade.record import FOLDER
from upgrade.test_upgrade import lines, load_store, recorded_reads

RELEASE = Path(__file__).with_name("release-1")


@pytest.fixture
def upgraded(oko, model):
    """Its store, after a first run with the model that had judged it."""

    def moved_here(script):
        [route] = set(re.findall(r"\bjudge\.([0-9a-f]{12})\b", script))
        [origin] = set(re.findall(r"scripted at (http://127\.0\.0\.1:\d+)", script))
        new = hashlib.sha256(f"scripted at {model.origin}".encode()).hexdigest()[:12]
        moved = script.replace(route, new).replace(origin, model.origin)
        return moved.replace(str(FOLDER), str(oko.folder))

    load_store(oko, RELEASE, moved_here)
    shutil.unpack_archive(RELEASE / "transcripts.zip", oko.user_home)
    assert run(oko, model)["complete"]
    return oko


def by_id(listed, *keys):
    return {each["id"]: [each[key] for key in keys] for each in listed}


@pytest.mark.slow
def test_its_findings_stand_as_a_session_grows_and_rejudging_copies_none(upgraded, model):
    oko, reads = upgraded, recorded_reads(RELEASE)
    verdicts = by_id([t for t in reads["tasks list"] if "judgmentId" in t], "state", "judgmentId")
    defects = by_id(reads["defects list --all"], "state")
    assert set(model.asked("review")) <= set(lines(RELEASE, "unanswered"))
    assert model.asked("verdict") == model.asked("oneoff") == []
    assert by_id(oko.json("tasks", "list"), "state", "judgmentId").items() >= verdicts.items()

    later = Claude("orders", "/srv/store", LONG_AGO + timedelta(hours=1))
    later.records = [{}] * 100  # so that its ids are new
    with (oko.user_home / later.place()).open("a") as transcript:
        for record in later.turn("Add a basket").records[100:]:
            transcript.write(json.dumps(record) + "\n")
    run(oko, model)
    assert model.asked("verdict") == model.asked("oneoff") == []
    assert model.asked("review") == ["Add a basket"]
    [grown] = calls_of(model, "review")
    assert shown(grown, "Order 7 is stuck") in grown.before

    def finds_each_complaint(call):
        events = [call.message, *call.after]
        pairs = pairwise(events)
        found = [fault(act, said, noticed=True) for act, said in pairs if "wrong" in said["text"]]
        return good_review(call) | {"faults": found}

    model.script = answering(review=finds_each_complaint)
    priced = run(oko, model, "--rejudge", "--dry-run")["questions"]
    assert model.calls == []
    assert run(oko, model, "--rejudge")["complete"]

    assert {"Hello there", "Add a feed", "Add the export to one"} <= set(model.asked("review"))
    assert "Add a basket" not in model.asked("review")
    assert priced["review"]["calls"] == len(calls_of(model, "review"))
    assert priced["verdict"]["calls"] <= len(calls_of(model, "verdict"))
    assert by_id(oko.json("defects", "list", "--all"), "state") == defects
    now = by_id(oko.json("tasks", "list"), "title", "marked", "kind")
    assert all(now[task][0] or now[task][1] or now[task][2] == "mechanism" for task in verdicts)
    assert oko.json("evidence", "verify")["failed"] == []
    run(oko, model, "--rejudge")
    assert model.calls == []
