"""Choosing an agent program as the judge, and what a pass does when it fails."""

import signal
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from support.command import has_ended, wait_for
from support.transcripts import Claude


def test_nothing_is_started_or_chosen_without_a_yes(oko, claude):
    told = oko("model-service", "agent", "claude", status=1, ANTHROPIC_API_KEY="sk-stray").stderr
    oko.on_terminal("model-service", "agent", "claude", typed="\n", status=1)

    for words in ("spends your plan", "Anthropic's terms", "cannot be turned off", "--yes"):
        assert words in told
    assert "ANTHROPIC_API_KEY is set" in told
    assert "sk-stray" not in told
    assert not claude.saw("starts")
    assert not (oko.home / "judge-provider.json").exists()

    assert '"model": "opus"' in oko.on_terminal("model-service", "agent", "claude", typed="y\n")
    assert oko.json("gateway", "check")["bearerAccepted"]
    assert claude.calls == 0
    assert oko.json("tasks", "judge", "--probe")["healthy"]
    assert claude.calls == 1


def test_a_choice_that_cannot_work_is_refused_with_the_next_step(oko, claude):
    def refusal(*arguments):
        return oko("model-service", "agent", *arguments, "--yes", status=1).stderr

    assert "codex is not on PATH; install Codex" in refusal("codex")
    assert "--model takes a model's name" in refusal("claude", "--model", "--bare")
    claude.replays("signed out", to="status")
    assert "not signed in; run `claude auth login`" in refusal("claude")
    assert not (oko.home / "judge-provider.json").exists()


@pytest.mark.slow
def test_routines_start_no_call_before_the_reset_and_go_on_after_it(oko, claude):
    Claude().turn("Sort by date").write(oko.user_home)
    oko("model-service", "agent", "claude", "--yes")
    reset = (datetime.now(UTC) + timedelta(seconds=12)).replace(microsecond=0)
    claude.runs_out_until(reset)
    oko("routines", "set", "task-control", "--every", "1s")
    oko.start_workers(PATH=oko.environment["PATH"].partition(":")[2])
    stopped = "SELECT count(*) FROM passes WHERE state = 'stopped'"

    wait_for(lambda: oko.sql(stopped)[0][0] >= 2)
    claude.replays("prose")

    assert oko.sql("SELECT max(failures) FROM subjects") == [(0,)]
    assert "usage limit" in oko("status").stdout
    wait_for(lambda: claude.calls > 1, 30)
    assert datetime.now(UTC) >= reset


@pytest.mark.slow
@pytest.mark.processes
def test_ctrl_c_ends_the_program(oko, claude):
    Claude().turn("Sort by date").write(oko.user_home)
    oko("model-service", "agent", "claude", "--yes")
    claude.does('sleep 100 & echo $$ $! > "$at/pids"; wait')
    run = oko.start("run", "--since", "2020-01-01")
    started = [psutil.Process(int(pid)) for pid in wait_for(lambda: claude.saw("pids").split())]

    run.send_signal(signal.SIGINT)

    wait_for(lambda: run.poll() is not None, 30)
    wait_for(lambda: all(map(has_ended, started)), 5)
