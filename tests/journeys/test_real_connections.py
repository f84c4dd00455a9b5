"""The real Claude Code and Codex after `oko connect`, against a scripted model and no network."""

import json
import re
import shutil
import subprocess
import tomllib
from contextlib import suppress

import psutil
import pytest

from oko_api.hook import EVENTS
from support.agent_programs import PACKAGES, Sandbox
from support.command import wait_for
from support.transcripts import Claude

pytestmark = pytest.mark.slow

PROMPT = "Tidy up the shop"
PATCH = "*** Begin Patch\n*** Add File: cart.py\n+total = 0\n*** End Patch"
SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml"}
FURNISHED = {
    ".claude/CLAUDE.md": "# Mine\r\nBe brief.",
    ".claude/settings.json": '{"zz": {}, "enabledPlugins": {},\t"env": {"A": "é"}}',
    ".codex/AGENTS.md": "# Mine\r\nBe brief.",
    ".codex/config.toml": '# Mine\nweb_search  =  "disabled" # why\n\n[plugins]\n\n[tui]\n',
}


@pytest.fixture(params=PACKAGES)
def program(request):
    return request.param


@pytest.fixture
def sandbox(oko, program):
    made = Sandbox(oko.folder / "sandbox")
    try:
        made.give_to(oko, program)
        oko.home = oko.folder / "it's my $HOME"
        oko.environment["OKO_HOME"] = str(oko.home)
        yield made
        wait_for(lambda: not any(is_judging(each, oko) for each in psutil.process_iter()))
    finally:
        made.close()


def is_judging(process, oko):
    with suppress(psutil.Error):
        return "oko_api.hook.end" in process.cmdline() and process.cwd().startswith(str(oko.folder))
    return False


def session(oko, program, sandbox, directory, steps):
    """Runs a session that has none of Oko's variables, and returns what its model was sent."""
    sandbox.script({f'"text": "{PROMPT}': steps})  # not the judge's prompt, which quotes it
    arguments = {
        "claude": ["-p", PROMPT, "--allowedTools", "Bash,Write,mcp__plugin_oko_oko"],
        "codex": ["exec", "--skip-git-repo-check", "-s", "danger-full-access", PROMPT],
    }
    own = {k: v for k, v in oko.variables().items() if not k.startswith("OKO_")}
    earlier = len(sandbox.requests)
    ran = subprocess.run(
        [sandbox.bin / program, *arguments[program]],
        env=own | {"OKO_HOME": "/nowhere", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    sent = (json.dumps(request) for request in sandbox.requests[earlier:])
    # Those of the judge, and of a program's side requests, offer no such tool.
    return [text for text in sent if re.search('"name": "(Bash|exec)"', text)]


def script(code):
    return {"tool": "exec", "input": f"text(await tools.{code})"}


def shell(program, line):
    if program == "claude":
        return {"tool": "Bash", "input": {"command": line}}
    return script(f"exec_command({json.dumps({'cmd': line, 'login': False})})")


def trust_hooks(oko, sandbox):
    """Records what a user's yes in Codex's /hooks does, with the hashes that Codex gives."""
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(oko.folder)]}},
    )
    answers = oko.folder / "hooks-list"
    with answers.open("w") as output:
        server = subprocess.Popen(
            [sandbox.bin / "codex", "app-server"],
            env=oko.variables(),
            cwd=oko.folder,
            stdin=subprocess.PIPE,
            stdout=output,
            text=True,
        )
    try:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        listed = wait_for(lambda: answers.read_text().partition('{"id":2,')[2].rpartition("\n")[0])
    finally:
        server.communicate(timeout=30)
    [found] = json.loads("{" + listed.partition("\n")[0])["result"]["data"]
    assert (len(found["hooks"]), found["warnings"], found["errors"]) == (len(EVENTS), [], [])
    with (oko.user_home / SETTINGS["codex"]).open("a") as config:
        for hook in found["hooks"]:
            config.write(f'\n[hooks.state."{hook["key"]}"]\n')
            own, contents = hook["currentHash"].split("/")
            config.write(f'trusted_hash = "{own}"\ntrusted_content_hash = "{contents}"\n')


def plugin_check(oko, program, status):
    checks = oko.json("doctor", status=status)["checks"]
    return next((check for check in checks if check["name"] == f"{program} plugin"), None)


def test_a_session_is_briefed_guarded_answered_and_judged(oko, program, sandbox):
    shop = oko.folder / "shop"
    git = ["git", "-C", shop, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    shop.mkdir()
    for words in ("init -q", "commit -q --allow-empty -m first", "branch old"):
        subprocess.run([*git, *words.split()], env=oko.variables(), check=True, timeout=30)
    earlier = Claude("earlier", str(shop)).turn("Sort the orders by date", "Sorted by name.")
    earlier.turn("Wrong order").write(oko.user_home)
    oko("model-service", "agent", program, "--yes")
    oko("run", "--since", "2020-01-01")
    oko("sessions", "scripted", "on")
    for text, *guard in (
        ("Ask before you delete a branch.", "--stop-command", "git branch -D"),
        ("Check your work.", "--check-before-finish", "git diff --check"),
    ):
        proposed = oko.json("lessons", "add", "--text", text, "--product", "shop", *guard)
        oko("approvals", "approve", proposed["id"])

    connected = oko("connect", program, "--yes").stdout
    assert ("type /hooks" in connected) == (program == "codex")
    if program == "codex":
        assert "type /hooks" in plugin_check(oko, program, 0)["mend"]
        trust_hooks(oko, sandbox)
    assert oko.json("connect", program, "--yes", "--all-products")["cautions"] == []

    delete, finish = shell(program, "cd . && git branch -D old"), {"text": "All tidy."}
    write = {"tool": "Write", "input": {"file_path": str(shop / "cart.py"), "content": "total = 0"}}
    search = {"tool": "mcp__plugin_oko_oko__search", "input": {"words": "orders"}}
    if program == "codex":
        write = script(f"apply_patch({json.dumps(PATCH)})")
        search = script('mcp__oko__search({words: "orders"})')
        # Codex offers a server's tools only once it has started, which this call waits for.
        delete["input"] = f'await tools.list_mcp_resources({{server: "oko"}}); {delete["input"]}'
    brief = oko("brief", "--product", "shop").stdout.splitlines()
    sent = session(oko, program, sandbox, shop, [delete, search, write, finish, finish])

    first, after_delete, after_search, *_ = sent
    assert "Sort the orders by date" in "".join(brief)
    assert [line for line in brief if json.dumps(line)[1:-1] not in first] == []
    assert "Oko stopped this call" in after_delete
    assert (shop / ".git/refs/heads/old").exists()
    assert "the user wrote" in after_search
    assert "the user wrote" not in after_delete
    assert (shop / "cart.py").exists()
    assert ["has not been seen to pass" in text for text in sent] == [False] * 4 + [True]

    wait_for(lambda: oko.sql("SELECT 1 FROM passes WHERE unattended AND ended_at IS NOT NULL"))
    [task] = [task for task in oko.json("tasks", "list") if PROMPT in json.dumps(task)]
    assert task["sessionKey"].startswith(f"{program}:")
    assert f"Ran {program}" in oko("judgments", "show", task["id"]).stdout
    checks = {check["name"]: check["state"] for check in oko.json("doctor")["checks"]}
    assert (checks["hook"], checks[f"{program} plugin"]) == ("ok", "ok")


def contents(home):
    """Each folder and file, but for what Claude Code writes whenever it is first started."""
    paths = {str(path.relative_to(home)): path for path in home.rglob("*")}
    return {
        name: path.is_dir() or (path.read_bytes(), path.stat().st_mode)
        for name, path in paths.items()
        if not name.startswith((".claude.json", ".claude/backups")) and name != ".claude"
    }


@pytest.mark.parametrize("files", [{}, FURNISHED], ids=["a new home", "a furnished home"])
def test_undoing_restores_every_file(oko, program, sandbox, files):
    for name, text in files.items():
        (oko.user_home / name).parent.mkdir(exist_ok=True)
        (oko.user_home / name).write_bytes(text.encode())
    before = contents(oko.user_home)

    oko("connect", program, "--yes")
    assert "oko@oko" in (oko.user_home / SETTINGS[program]).read_text()
    assert oko.environment["OKO_DATABASE_URL"] not in str(contents(oko.user_home))
    oko("connect", program, "--undo", "--yes")

    assert contents(oko.user_home) == before
    assert not [*oko.home.glob("plugins/*/")]


def test_the_agent_goes_on_without_oko_and_undoing_keeps_later_changes(oko, program, sandbox):
    settings = oko.user_home / SETTINGS[program]
    oko("connect", program, "--yes")
    if program == "codex":
        trust_hooks(oko, sandbox)
        settings.write_text(settings.read_text() + "\n# Mine\n[tui]\nanimations = false\n")
    else:
        settings.write_text(json.dumps(json.loads(settings.read_text()) | {"verbose": True}))
    shutil.rmtree(oko.home)

    session(oko, program, sandbox, oko.folder, [shell(program, ": > ran")])
    assert (oko.folder / "ran").exists()

    oko("connect", program, "--undo", "--yes")
    if program == "codex":
        left = tomllib.loads(settings.read_text())
        left.pop("projects", None)  # the session's own
        assert left == {"tui": {"animations": False}}
        assert "# Mine\n[tui]" in settings.read_text()
    else:
        assert json.loads(settings.read_text()) == {"verbose": True}
