"""The demo, live and recorded."""

import json
import subprocess
import sys

import pytest

from oko.model.declaration import chosen_service
from oko.model.recording import EMPTY_USER_HOME, REPLAYED
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.fleet import demo
from support.command import PROJECT
from support.transcripts import Claude

RECORD_AGAIN = "if a prompt has changed, record again with `python scripts/record_demo.py`"
STRAY_ANSWER = json.dumps({"question": "reading", "prompt": "0", "model": "m", "text": "{}"})


@pytest.mark.slow
def test_the_demo_runs_in_a_home_of_its_own(standalone, server):
    oko = standalone()
    Claude().turn("My real work").write(oko.user_home)
    oko.choose(server)

    report = oko.json("demo")

    assert (report["complete"], report["recorded"]) == (True, False)
    assert report["coverage"]["sessions"] == 4
    assert "you said the tests are green" in str(report["defects"])
    assert "My real work" not in str(server.calls)
    assert not (oko.home / "services").exists()


def test_the_recording_fits_the_prompts_whatever_the_users_settings(standalone, server):
    oko = standalone(TZ="Pacific/Kiritimati", OKO_JUDGE_CONCURRENCY=1, OKO_JUDGE_RPM=1)
    oko.forks_workers = False
    Claude().turn("My real work").write(oko.user_home)
    oko.choose(server)
    (oko.home / "definitions").mkdir()
    (oko.home / "definitions" / "review.toml").write_text('instructions = "My own words"')

    # A prompt with no answer fails the command, whose message says how to record again.
    first, *rest = oko("demo", "--recorded").stdout.splitlines()

    shown = "\n".join(rest)
    assert first.startswith("Recorded answers: no model is asked")
    assert "only partly" not in shown, RECORD_AGAIN
    for words in ("42 tests pass", "git branch -D", "whole cents", "UPDATE orders"):
        assert words in shown
    for words in ("in 4 sessions", "1 repeated mistake", "waiting", "(recorded)"):
        assert words in shown
    assert not server.calls


def test_the_replaying_judge_is_never_the_judge_of_the_users_sessions(tmp_path):
    home = tmp_path / "oko" / "demo-home"
    home.mkdir(parents=True)
    (home / REPLAYED).write_text(STRAY_ANSWER)
    demos = Settings.read({"OKO_HOME": str(home), "HOME": str(home / EMPTY_USER_HOME)})
    users = Settings.read({"OKO_HOME": str(home), "HOME": str(tmp_path)})

    assert chosen_service(demos).origin == "recording"
    assert chosen_service(users) is None
    users.provider_path.write_text(json.dumps({"provider": "recording", "model": "m"}))
    with pytest.raises(Refusal, match="the model service declared"):
        chosen_service(users)


@pytest.mark.slow
def test_a_prompt_with_no_recorded_answer_stops_the_run(standalone, tmp_path):
    (tmp_path / "answers").write_text(STRAY_ANSWER)

    report = demo.replay(Settings.read(standalone().variables()), None, tmp_path / "answers")

    assert "no answer to this reading prompt" in report.refusal
    assert "scripts/record_demo.py" in report.refusal
    assert not report.complete
    assert not any(report.judged.values())


@pytest.mark.slow
def test_what_the_script_records_is_replayed_elsewhere_at_no_cost(standalone, server, tmp_path):
    recording, answers = standalone("recording"), tmp_path / "answers"
    recording.choose(server)
    script = [sys.executable, PROJECT / "scripts" / "record_demo.py", answers]
    subprocess.run(script, env=recording.variables(), check=True, timeout=300)
    asked, elsewhere = len(server.calls), standalone("elsewhere", TZ="Asia/Kathmandu")

    report = demo.replay(Settings.read(elsewhere.variables()), None, answers)

    assert (report.complete, report.recorded, report.usage) == (True, True, {})
    assert (report.intake.read, report.judged["review"]) == (4, 4)
    assert len(server.calls) == asked == len(answers.read_text().splitlines())
    stored = standalone("stored", OKO_HOME=elsewhere.home / "demo-home")
    stored.home = elsewhere.home / "demo-home"
    stored("passes", "list")
    sources = stored.sql("SELECT DISTINCT service, author FROM judgments")
    assert sources == [("recording", "scripted (recorded)")]
