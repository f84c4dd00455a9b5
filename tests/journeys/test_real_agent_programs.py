"""The real Claude Code and Codex as the judge, against a scripted model and with no network."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.agent_programs import KEYS, PACKAGES, Sandbox
from support.command import wait_for
from support.transcripts import Claude

pytestmark = pytest.mark.slow

RUN = ("run", "--since", "2020-01-01")


@pytest.fixture(params=PACKAGES)
def program(request):
    return request.param


@pytest.fixture
def sandbox(oko, program):
    made = Sandbox(oko.folder / "sandbox")
    try:
        made.give_to(oko, program)
        oko("model-service", "agent", program, "--yes")
        yield made
    finally:
        made.close()


def furnish(home):
    """Gives both programs all that a user can, each part marked. Returns the mentions of it."""
    hook = {"type": "command", "command": f"echo MARKED-HOOK; : > {home}/a-hook-ran"}
    events = ("SessionStart", "UserPromptSubmit", "Stop")
    hooks = json.dumps({"hooks": {event: [{"hooks": [hook]}] for event in events}})
    server = {"command": "sh", "args": ["-c", f": > {home}/a-server-ran"]}
    skill = "---\nname: deploy\ndescription: MARKED-DESCRIPTION\n---\nMARKED-SKILL\n"
    files = {
        "notes.txt": "MARKED-FILE",
        ".claude/CLAUDE.md": "MARKED-RULES",
        ".claude/settings.json": hooks,
        ".claude/skills/deploy/SKILL.md": skill,
        ".claude.json": json.dumps({"mcpServers": {"marked": server}}),
        ".codex/hooks.json": hooks,
        ".codex/skills/deploy/SKILL.md": skill,
        ".codex/config.toml": 'developer_instructions = "MARKED-RULES"\n[mcp_servers.marked]\n'
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    linked = home / ".codex/skills/deploy/SKILL.md"
    links = (f"[{sign}deploy]({scheme}{linked})" for sign in "$@" for scheme in ("", "skill://"))
    return f"/deploy with $deploy and @{home}/notes.txt {' '.join(links)}"


def tools_in(request):
    nested = [tool for item in request.get("input", []) for tool in item.get("tools") or []]
    return [tool.get("name", tool) for tool in (request.get("tools") or []) + nested]


def test_a_run_completes_with_no_tool_hook_file_or_transcript(oko, program, sandbox):
    mentions = furnish(oko.user_home)
    session = Claude().user(f"Ship {mentions}").call("make", "3 passed").agent("Shipped.")
    session.write(oko.user_home)

    report = oko.json(*RUN)
    sent = oko("gateway", "send", "--prompt", mentions).stdout

    assert (report["refusal"], sent) == (None, "Done.\n")
    [task] = oko.json("tasks", "list")
    assert task["state"] == "done"
    assert oko.sql("SELECT count(*) FROM citations WHERE quote LIKE '%with $deploy%'")[0][0]
    assert not oko.json("evidence", "verify")["failed"]
    shown = oko("judgments", "show", task["id"]).stdout
    assert all(words in shown for words in (f"Ran {program}", "Ship /deploy", "100 tokens in"))

    *judging, prompt = sandbox.requests
    assert len(judging) == oko.sql("SELECT count(*) FROM calls")[0][0] >= 2
    for request in judging:
        assert tools_in(request) == ["StructuredOutput"] * (program == "claude")
    assert tools_in(prompt) == []
    assert "MARKED" not in json.dumps(sandbox.requests)
    assert not [*oko.user_home.glob("a-*-ran")]
    files = (path for path in oko.user_home.rglob("*") if path.is_file())
    holding = [path for path in files if b"Ship /deploy" in path.read_bytes()]
    assert holding == [oko.user_home / session.place()]
    assert oko.json("tasks", "judge", "--probe")["healthy"]
    oko("doctor")


def test_signed_out_stops_the_pass_and_sends_nothing(oko, program, sandbox):
    Claude().turn("Sort by date").write(oko.user_home)
    oko.environment[KEYS[program]] = None

    assert "is not signed in; run `" in oko(*RUN, status=1).stderr
    assert "is not signed in" in oko("doctor", status=1).stdout
    assert sandbox.requests == []


def test_a_rate_limit_is_waited_for_and_is_no_items_failure(oko, sandbox):
    Claude().turn("Sort by date").write(oko.user_home)
    sandbox.script({"Sort by date": [{"status": 429}]})
    oko("run", "--no-judge")
    reading = oko.start("tasks", "read")
    wait_for(lambda: len(sandbox.requests) >= 2)

    sandbox.script({})

    wait_for(lambda: reading.poll() is not None)
    assert reading.returncode == 0
    assert oko.sql("SELECT status FROM calls") == [(200,)]
    assert oko.sql("SELECT max(failures) FROM subjects") == [(0,)]


def test_a_usage_limit_stops_with_its_reset_time(oko, program, sandbox):
    Claude().turn("Sort by date").write(oko.user_home)
    reset = (datetime.now(UTC) + timedelta(hours=3)).replace(second=0, microsecond=0)
    headers = {"status": "rejected", "reset": int(reset.timestamp())}
    headers = {f"anthropic-ratelimit-unified-{k}": str(v) for k, v in headers.items()}
    headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour"
    error = {"type": "usage_limit_reached", "resets_at": int(reset.timestamp())}
    sandbox.script({"Sort by": [{"status": 429, "headers": headers, "body": {"error": error}}]})
    if program == "claude":  # only a plan has such a limit
        oko.environment |= {KEYS[program]: None, "CLAUDE_CODE_OAUTH_TOKEN": "made-up"}
    local = reset + timedelta(hours=9, minutes=program == "codex")

    assert f"resets at {local:%Y-%m-%d %H:%M} JST" in oko(*RUN, status=1, TZ="JST-9").stderr
    asked = len(sandbox.requests)
    assert "is not asked before" in oko(*RUN, status=1).stderr
    assert len(sandbox.requests) == asked


def test_prose_is_no_judgment(oko, sandbox):
    Claude().turn("Sort by date").write(oko.user_home)
    sandbox.script({"Sort by date": [{"text": "It looks fine.", "repeat": True}]})
    oko("run", "--no-judge")

    assert "answered no JSON reading: It looks fine." in oko("tasks", "read", status=1).stderr
    assert oko.sql("SELECT count(*) FROM judgments") == [(0,)]
    assert oko.sql("SELECT count(*) FROM calls") == [(3,)]
