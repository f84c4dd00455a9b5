"""Claude Code and Codex as judges, through stand-ins that replay their real output."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from oko.model import agents
from oko.model.declaration import KINDS, chosen_service, write_declaration
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ServiceFailure, TimedOut, TooLong, Wait
from oko.settings import Settings
from support.command import has_ended, wait_for
from support.stand_in_agent import StandIn

REQUEST = Request("reading", "Judge it.", "Sort by date", {"type": "object"})
# One child stays in the program's group, and one leaves it and is orphaned. Both ignore SIGTERM.
SPAWNS = """trap '' TERM
sleep 60 & stayed=$!
left=$({python} -ISc 'import os; print(os.posix_spawnp("sleep", ["sleep", "60"], os.environ,
    file_actions=[(os.POSIX_SPAWN_CLOSE, 1)], setpgroup=0))')
trap - TERM; echo $$ $stayed $left > "$at/pids"
""".replace("{python}", sys.executable)


class Judge(StandIn):
    def __init__(self, folder, program, **environment):
        super().__init__(folder / "stand-in", program)
        homes = {"HOME": str(folder / "user"), "OKO_HOME": str(folder / "oko")}
        self.settings = Settings.read({**homes, "PATH": str(self.path.parent), **environment})
        self.service = KINDS[program].on_path(self.settings).ready(self.settings, None)
        self.client = self.service.client(self.settings)

    def started(self):
        pids = wait_for(lambda: self.saw("pids").split(), 10)
        assert len(pids) == 3
        return pids


def have_ended(pids):
    return all(not psutil.pid_exists(int(p)) or has_ended(psutil.Process(int(p))) for p in pids)


@pytest.fixture(params=agents.PROGRAMS)
def judge(request, tmp_path):
    return Judge(tmp_path, request.param, CODEX_API_KEY="made-up", BRAMA_TOKEN="x", CLAUDECODE="1")


def test_finding_the_programs_starts_none(tmp_path):
    codex = StandIn(tmp_path, "codex")

    assert agents.installed(Settings.read({"PATH": str(codex.path.parent)})) == ["codex"]
    assert agents.installed(Settings.read({})) == []
    assert not codex.saw("starts")


def test_a_call_runs_in_an_empty_folder_that_goes_with_it(judge):
    reply = judge.client.ask(REQUEST)

    assert (json.loads(reply.text), judge.saw("prompt")) == ({"ready": True}, "Sort by date")
    assert judge.saw("listing") == ""
    assert not Path(judge.saw("directory").strip()).parent.exists()
    variables = {line.partition("=")[0] for line in judge.saw("environment").splitlines()}
    assert "HOME" in variables
    assert not variables & {"BRAMA_TOKEN", "OKO_HOME", "CLAUDECODE"}


def test_input_tokens_include_the_cached_ones(judge):
    is_claude = judge.program == "claude"
    field = "cacheReadInputTokens" if is_claude else "cached_input_tokens"
    judge.replays("answer", {f'"{field}": 0': f'"{field}": 60'})

    judge.client.ask(REQUEST)

    [call] = judge.client.calls
    assert (call.tokens, call.cache_read_tokens) == ((160 if is_claude else 100, 10), 60)
    assert (judge.service.billing, judge.service.url) == ("plan", None)
    assert judge.service.vendor == ("anthropic" if is_claude else "openai")


@pytest.mark.parametrize(
    ("case", "kind", "said"),
    [
        ("rate limit", Wait, "429|limiting requests"),
        ("too long", TooLong, "too long|context window"),
        ("bad key", ServiceFailure, "sign in again with `"),
        ("no model", ServiceFailure, "--model NAME"),
    ],
)
def test_a_failure_is_sorted_and_costs_nothing(judge, case, kind, said):
    judge.replays(case)

    with pytest.raises(kind, match=said):
        judge.client.ask(REQUEST)
    assert judge.client.calls[0].tokens == (0, 0)


def test_a_broken_schema_is_the_items_failure_and_is_paid_for(tmp_path):
    judge = Judge(tmp_path, "claude")
    judge.replays("broken schema")

    with pytest.raises(ItemFailure, match="answered no usable reading"):
        judge.client.ask(REQUEST)
    assert judge.client.calls[0].tokens == (100, 10)


def test_a_probe_refuses_prose(judge):
    judge.replays("prose")

    with pytest.raises(ServiceFailure, match="no usable probe answer: It looks fine"):
        judge.client.probe()


def test_a_program_that_knows_no_flag_stops_the_pass(judge):
    judge.does("echo 'error: unknown option' >&2; exit 2")

    with pytest.raises(ServiceFailure, match=r"exit 2: error: unknown option\); update"):
        judge.client.ask(REQUEST)


def test_a_signed_out_codex_is_sent_no_prompt(tmp_path):
    judge = Judge(tmp_path, "codex")

    with pytest.raises(ServiceFailure, match="not signed in; run `codex login`"):
        judge.client.ask(REQUEST)
    assert judge.calls == 0


def test_a_codex_that_used_a_tool_is_not_believed(tmp_path):
    judge = Judge(tmp_path, "codex", CODEX_API_KEY="made-up")
    judge.replays("answer", {"agent_message": "command_execution"})

    with pytest.raises(ServiceFailure, match="use a tool"):
        judge.client.ask(REQUEST)


def test_no_call_starts_until_the_limit_resets_or_a_probe_is_answered(judge):
    reset = (datetime.now(UTC) + timedelta(days=2)).replace(second=0, microsecond=0)
    judge.runs_out_until(reset)
    shown = reset + timedelta(minutes=judge.program == "codex")

    for said in ("it resets at", "it is not asked before"):
        with pytest.raises(ServiceFailure, match=f"{said} {shown.astimezone():%Y-%m-%d %H:%M}"):
            judge.service.client(judge.settings).ask(REQUEST)
    assert judge.calls == 1

    judge.replays("answer")
    judge.client.probe()
    assert judge.client.ask(REQUEST).text


def test_a_reset_in_the_past_holds_calls_off_all_the_same(tmp_path):
    judge = Judge(tmp_path, "claude")
    judge.runs_out_until(datetime(2020, 1, 1, tzinfo=UTC))

    for _ in range(2):
        with pytest.raises(ServiceFailure, match="not asked before"):
            judge.client.ask(REQUEST)
    assert judge.calls == 1


@pytest.mark.parametrize("written", ["\uff04", "\\uFF04", "$"])
def test_codex_is_shown_no_mention_and_its_quotes_get_them_back(tmp_path, written):
    judge = Judge(tmp_path, "codex", CODEX_API_KEY="made-up")
    answer = f'{{"quote": "Use {written}deploy, not \\\\uff04"}}'
    judge.replays("prose", {"It looks fine.": json.dumps(answer)[1:-1]})

    reply = judge.client.ask(replace(REQUEST, material="Use $deploy, [$x](/a/SKILL.md) or $(y)"))

    assert judge.saw("prompt").endswith("Use \uff04deploy, [\uff04x](/a/SKILL.md) or $(y)")
    assert json.loads(reply.text) == {"quote": "Use $deploy, not \\uff04"}


def test_a_text_keeps_the_wide_dollar_that_it_had(tmp_path):
    judge = Judge(tmp_path, "codex", CODEX_API_KEY="made-up")
    judge.replays("prose", {"It looks fine.": "\uff045 or \ufe69six"})

    assert judge.client.ask(replace(REQUEST, material="\uff045 or $six")).text == "\uff045 or $six"


def test_a_worker_with_another_path_finds_the_program_even_once_it_has_moved(tmp_path):
    judge = Judge(tmp_path, "claude")
    write_declaration(judge.settings.provider_path, judge.service)
    worker = replace(judge.settings, environment={"PATH": str(tmp_path)})
    service = chosen_service(worker)
    assert service.client(worker).ask(REQUEST).text

    judge.path.rename(tmp_path / "claude")
    assert service.client(worker).ask(REQUEST).text

    (tmp_path / "claude").unlink()
    assert "is gone" in service.check(worker).gateway_failure.response


def test_an_answer_leaves_no_process_behind(tmp_path):
    judge = Judge(tmp_path, "claude")
    judge.does(SPAWNS + judge.saw("answer"))

    assert judge.client.ask(REQUEST).text
    # Only Linux hands over an orphan that has left the group.
    wait_for(lambda: have_ended(judge.started()[: 3 if psutil.LINUX else 2]), 5)


def test_a_timeout_leaves_no_process_behind(tmp_path):
    judge = Judge(tmp_path, "claude", OKO_JUDGE_TIMEOUT="1")
    judge.does(SPAWNS + "wait")

    with pytest.raises(TimedOut, match="in 1 s"):
        judge.client.ask(REQUEST)
    wait_for(lambda: have_ended(judge.started()[: 3 if psutil.LINUX else 2]), 5)


def test_a_killed_caller_leaves_no_process_or_file_behind(tmp_path):
    judge = Judge(tmp_path, "claude")
    judge.does(SPAWNS + "wait")
    script = (
        "from oko.model.agents.running import *; run(Path(sys.argv[1]), Invocation(['-p']), {}, 60)"
    )
    environment = {**os.environ, "PATH": ""}
    with subprocess.Popen([sys.executable, "-c", script, judge.path], env=environment) as caller:
        try:
            pids = judge.started()[: 3 if psutil.LINUX else 2]
        finally:
            caller.kill()

    wait_for(lambda: have_ended(pids), 5)
    wait_for(lambda: not Path(judge.saw("directory").strip()).parent.exists(), 5)
