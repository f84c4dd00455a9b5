"""Supervising the real Codex and Claude Code in their terminals, against a scripted model."""

import json
from contextlib import suppress

import psutil
import pytest

from support.agent_programs import ORIGIN, Sandbox
from support.command import has_ended, wait_for

pytestmark = pytest.mark.slow

LEAD = "claude:lead"


class Programs:
    def __init__(self, oko, terminal, sandbox):
        self.oko, self.terminal, self.sandbox = oko, terminal, sandbox
        self.work, self._keys, self._processes = oko.folder / "work", set(), set()
        self.work.mkdir()
        (self.work / "cart.py").touch()

    def start(self, name, ready, transcripts, *flags):
        """Opens a terminal, gives it a first turn, and adopts it. Returns its key and pane."""
        own = {
            "HOME": self.oko.user_home,
            "PATH": f"{self.sandbox.bin}:{self.oko.environment['PATH']}",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        }
        command = self.sandbox.command(name)
        variables = (f"{variable}={value}" for variable, value in own.items())
        pane = self.terminal.pane(self.work, "env", "-i", *variables, *command, *flags, "Hello")
        self.shows(pane, "Done.", ready)
        keys = wait_for(
            lambda: {path.stem[-36:] for path in self.oko.user_home.glob(transcripts)} - self._keys
        )
        self._keys |= keys
        key, place = f"{name}:{keys.pop()}", ("--pane", pane, "--socket", self.terminal.socket)
        role = self.oko.json("sessions", "role", "adopt", key, "--supervisor", LEAD, *place)
        agent = psutil.Process(role["pid"])
        self._processes |= {agent, *agent.children(recursive=True)}
        return key, pane

    def codex(self, *flags):
        home = self.oko.user_home / ".codex"
        home.mkdir(exist_ok=True)
        (home / "auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "made-up"}')
        (home / "config.toml").write_text(
            f'openai_base_url = "{ORIGIN}/v1"\napproval_policy = "on-request"\n'
            'sandbox_mode = "workspace-write"\ncheck_for_update_on_startup = false\n'
            # Or its sandbox leaves a `.git` in /tmp, which makes a checkout of every test's folder.
            "sandbox_workspace_write.exclude_slash_tmp = true\n"
            f'analytics.enabled = false\nprojects."{self.work}".trust_level = "trusted"\n'
        )
        return self.start("codex", "Ask Codex", ".codex/sessions/*/*/*/*.jsonl", *flags)

    def claude(self):
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["made-up"]},
            "projects": {str(self.work): {"hasTrustDialogAccepted": True}},
        }
        (self.oko.user_home / ".claude.json").write_text(json.dumps(state))
        flags = ("--permission-mode", "default")
        return self.start("claude", "manual mode", ".claude/projects/*/*.jsonl", *flags)

    def send(self, key, text):
        return self.oko.json("sessions", "send", key, "--text", text, "--from", LEAD)

    def shows(self, pane, *texts):
        """Waits for the texts on a screen that is not at work."""

        def is_shown():
            screen = self.terminal.screen(pane)
            return all(text in screen for text in texts) and "esc to interrupt" not in screen

        try:
            wait_for(is_shown, 40)
        except AssertionError:
            pytest.fail(f"{texts} never showed on:\n{self.terminal.screen(pane)}")

    def running(self):
        found = set()
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                found |= {process, *process.children(recursive=True)}
        return [process for process in found if not has_ended(process)]


@pytest.fixture
def programs(oko, terminal):
    made = Programs(oko, terminal, Sandbox(oko.folder / "sandbox"))
    yield made
    for process in made.running():  # Codex's daemon outlives its terminals
        with suppress(psutil.NoSuchProcess):
            process.kill()
    made.sandbox.close()


def command(line, **options):
    given = json.dumps({"cmd": line, **options})
    return {"tool": "exec", "input": f"text(await tools.exec_command({given}))"}


def escalation(path):
    return command(f"touch {path}", sandbox_permissions="require_escalated", justification="May I?")


def test_a_send_does_not_answer_codexs_approval_and_is_its_senders(oko, programs):
    outside = oko.folder / "outside"
    programs.sandbox.script({"write outside": [escalation(outside)], "ready": [{"text": "Heard."}]})
    key, pane = programs.codex()
    programs.send(key, "Now write outside")
    programs.shows(pane, "Yes, proceed")

    post = programs.send(key, "Stop. See @cart.py")

    assert (post["where"], "awaits an answer" in post["note"]) == ("queued", True)
    programs.shows(pane, "Yes, proceed")
    oko("sessions", "interrupt", key)
    assert programs.send(key, "Say when you are ready")["where"] == "queued"
    programs.shows(pane, "Heard.")
    oko("run", "--no-judge")
    assert not outside.exists()
    assert oko.texts() == ["Hello"]
    assert [post["where"] for post in oko.json("sessions", "posts")] == ["transcript"] * 3


def test_ending_codex_stops_its_work_and_spares_the_shared_daemon(oko, programs):
    steps = [command("sleep 321", yield_time_ms=250), command("sleep 1") | {"repeat": True}]
    programs.sandbox.script({"keep going": steps, "still there": [{"text": "Heard."}]})
    (first, _), (second, pane) = programs.codex(), programs.codex()

    def sleeping():
        found = []
        for process in programs.running():
            with suppress(psutil.NoSuchProcess):
                found += [process] if process.cmdline() == ["sleep", "321"] else []
        return found

    programs.send(first, "Now keep going")
    [background] = wait_for(sleeping)

    oko("sessions", "end", first)

    asked = len(programs.sandbox.requests)
    wait_for(lambda: has_ended(background), 10)
    assert programs.send(second, "Are you still there?")["where"] == "queued"
    programs.shows(pane, "Heard.")
    assert "Now keep going" not in json.dumps(programs.sandbox.requests[asked:])


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_pane_takes_a_send_at_its_prompt_and_none_at_a_dialog(oko, programs, name):
    outside = oko.folder / "outside"
    asking = {"tool": "Bash", "input": {"command": f"touch {outside}"}}
    steps = [asking if name == "claude" else escalation(outside)]
    programs.sandbox.script({"write outside": steps, "look at": [{"text": "Heard."}]})
    key, pane = programs.claude() if name == "claude" else programs.codex("--no-daemon")

    assert programs.send(key, "Please look at @cart.py")["where"] == "typed"
    programs.shows(pane, "Heard.")
    assert programs.send(key, "A long line. " * 200 + "Now write outside")["where"] == "typed"
    programs.shows(pane, "1. Yes")
    post = programs.send(key, "Stop")

    assert (post["where"], "shows a dialog" in post["note"]) == ("inbox", True)
    programs.shows(pane, "1. Yes")
    assert not outside.exists()
