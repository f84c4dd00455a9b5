"""What `oko hook` prints reaches the model whole, in the real Claude Code and Codex."""

import json
import subprocess

import pytest

from oko.guards.guard import Guard
from oko.guards.in_force import ActiveGuard, write_in_force
from oko_api.hook import EVENTS
from support.agent_programs import Sandbox
from support.checkouts import checkout
from support.command import INSTALLED

pytestmark = pytest.mark.slow

CUE = "mend the cart now"
CODEX_FLAGS = "--skip-git-repo-check -s danger-full-access --dangerously-bypass-hook-trust"
PROGRAMS = {
    "claude": (".claude/settings.json", ["-p", CUE, "--allowedTools", "Bash"]),
    "codex": (
        ".codex/hooks.json",
        ["exec", CUE, *CODEX_FLAGS.split(), "-c", "analytics.enabled=false"],
    ),
}


def step(program, command):
    if program == "claude":
        return {"tool": "Bash", "input": {"command": command}}
    script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
    return {"tool": "exec", "input": script}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_full_brief_a_denial_and_one_hold_arrive(oko, program):
    shop = checkout(oko.folder / "shop")
    for number in range(12):
        title = f"Fault {number} " + "輸出の誤り" * 30
        oko("defects", "record", "--product", "shop", "--title", title, "--evidence", "orders.csv")
    brief = oko.json("brief", "--product", "shop")
    guards = [("stop_command", "touch forbidden"), ("check_before_finish", "sh cart.py")]
    guards.append(("check_before_finish", "sh missing.py"))
    listed = (ActiveGuard(f"lesson-{n}", Guard(*g), f"RULE-{n}") for n, g in enumerate(guards))
    write_in_force(oko.home, listed)
    settings, arguments = PROGRAMS[program]
    command = {"type": "command", "command": f"{INSTALLED} hook"}
    events = EVENTS.items() - {("SessionEnd", EVENTS["SessionEnd"])}
    hooks = {name: [{"hooks": [command | {"timeout": seconds}]}] for name, seconds in events}
    (oko.user_home / settings).parent.mkdir()
    (oko.user_home / settings).write_text(json.dumps({"hooks": hooks}))
    lines = ("touch forbidden", "echo true > cart.py", "sh missing.py", "sh cart.py")

    sandbox = Sandbox(oko.folder / "sandbox")
    try:
        sandbox.give_to(oko, program)
        sandbox.script({CUE: [step(program, line) for line in lines]})
        subprocess.run(
            [sandbox.bin / program, *arguments],
            env=oko.variables(),
            cwd=shop,
            stdin=subprocess.DEVNULL,
            timeout=90,
            check=True,
        )
        sent = json.dumps(sandbox.requests[-1])
    finally:
        sandbox.close()

    assert [path.name for path in shop.iterdir() if path.is_file()] == ["cart.py"]
    assert ("RULE-0" in sent, "RULE-1" in sent, "RULE-2" in sent) == (True, False, True)
    assert (oko.home / "firings.jsonl").read_text().count('"hold"') == 1
    assert not (oko.home / "logs/hook-fault.txt").exists()
    assert brief["isCut"]
    assert json.dumps(brief["text"])[1:-1] in sent
