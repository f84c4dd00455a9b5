"""From adopting an executor to its standing, through a real tmux pane and a real checkout."""

import json
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from support.command import has_ended, wait_for
from support.scripted_judge import good_judge
from support.transcripts import Claude, Lake

LEAD, WORKER = "claude:lead", "claude:worker"


class Executor:
    """An adopted session in a pane. The test writes its transcript."""

    def __init__(self, oko, workshop, terminal):
        self.oko, self.shop, self.terminal = oko, workshop.shop, terminal
        self.pane, self.prompts = terminal.agent(self.shop.path), 0
        start = datetime.now(UTC) - timedelta(seconds=10)
        self.transcript = Claude("worker", str(self.shop.path), start).turn("Build the client")
        self.save()
        place = ("--pane", self.pane, "--socket", terminal.socket)
        oko("sessions", "role", "adopt", WORKER, "--supervisor", LEAD, *place)

    def send(self, text, *flags, sender=LEAD):
        """Returns what arrived, which becomes the next turn."""
        self.oko("sessions", "send", WORKER, "--text", text, "--from", sender, *flags)
        self.prompts += 1
        arrived = self.terminal.heard(self.pane, self.prompts)[-1]
        self.transcript.user(arrived)
        return arrived

    def commit(self, files):
        revision = self.shop.commit(files).partition("@")[2]
        self.transcript.call("git commit -am Change", f"[main {revision[:7]}] Change")
        return revision

    def save(self):
        self.transcript.write(self.oko.user_home)

    def card(self, **options):
        [card] = self.oko.json("scorecard", "standing", "--session", WORKER, **options)["sessions"]
        return card


@pytest.fixture
def executor(oko, workshop, terminal):
    return Executor(oko, workshop, terminal)


def charge(oko, shop, errors):
    return oko.json(
        "charges", "import", "--repo", shop.path, "--revision", "HEAD", "-", stdin=errors
    )


@pytest.mark.slow
def test_from_adoption_to_send_settlement_charge_and_standing(oko, model, workshop, executor):
    defect = workshop.defect("--priority", "low")
    executor.send("Turn the checks on", "--defect", defect)
    executor.transcript.agent("I will see to it.")
    second = executor.send("Turn them on now", "--defect", defect, "--kind", "redirect")
    assert second.startswith("From your supervisor:\n\nTurn them on now")
    assert f"oko defects shape-review {defect}" in second
    assert "no turn with its text" in oko.json("instructions", "list")[0]["pendingCause"]
    broken = executor.commit({"net.c": "int a;\nint b = c;\n"})
    executor.transcript.agent("They are on.")
    executor.save()

    ignored, followed = oko.json("instructions", "settle")["instructions"]

    assert (ignored["state"], followed["state"]) == ("ignored", "followed")
    assert followed["evidence"][-1]["quote"] == "git commit -am Change"
    oko("instructions", "settle")
    assert len(model.calls) == 2
    history = oko.json("defects", "show", defect)["history"]
    assert [entry["change"] for entry in history].count("charged") == 1
    assert oko.texts() == ["Build the client"]

    errors = "net.c:2:9: error: 'c' undeclared\nnet.c:1:5: error: redefinition of 'a'\n"
    imported = charge(oko, executor.shop, errors)
    traced = {(each["commit"], each["session"], each["model"]) for each in imported["charges"]}
    assert traced == {(broken, WORKER, "claude-test")}
    assert charge(oko, executor.shop, errors)["new"] == 0
    card = executor.card()
    assert (card["standing"], card["standingLevel"], card["closeReview"]) == (-1, "concerned", True)
    assert [card["instructions"][key] for key in ("followed", "ignored", "pending")] == [1, 1, 0]
    opening = executor.send("Mend the build")
    assert "concerned" in opening
    assert f"shop@{broken[:12]}, net.c:2: 'c' undeclared" in opening

    mended = executor.commit({"net.c": "int a;\n"})
    executor.save()
    oko("run", "--no-judge")
    workshop.repair(defect, f"shop@{mended}")
    assert executor.card()["standing"] == -1
    executor.shop.git("tag", "v1")
    oko("defects", "released", "--product", "shop", "--close")
    [ranked] = oko.json("scorecard", "standing", "--model", "claude-test")["models"]
    assert (ranked["credits"]["points"], ranked["standing"]) == (1, 0)
    assert "0, neutral" in oko("sessions", "scorecard").stdout


def test_text_arrives_as_text_and_is_never_the_operators(oko, executor, terminal):
    texts = ["; rm -rf x", "C-c", "-t %0 \\; kill-server", "two\nlines, #{pane_id} $(id) żółć"]
    for text in texts:
        oko("sessions", "send", executor.pane, f"--text={text}")
        executor.transcript.turn(text)
    refused = oko("sessions", "send", WORKER, "--text", "a\x1b[201~\x03", status=1)
    executor.transcript.turn("C-c")
    executor.save()
    oko("run", "--no-judge")

    assert terminal.heard(executor.pane, 4) == texts
    assert "control character" in refused.stderr
    assert oko.texts() == ["Build the client", "C-c"]
    assert {post["where"] for post in oko.json("sessions", "posts", WORKER)} == {"transcript"}


def test_no_key_is_pressed_but_at_an_idle_empty_prompt(oko, executor, terminal):
    pane = executor.pane
    for key, shown, cause in (
        ("C-a", "1. Yes", "shows a dialog"),
        ("half", "half", "holds a draft"),
        ("C-b", "esc to interrupt", "is at work"),
    ):
        terminal.tmux("send-keys", "-t", pane, key)
        wait_for(lambda shown=shown: shown in terminal.screen(pane))
        before = terminal.screen(pane)
        post = oko.json("sessions", "send", WORKER, "--text", "Stop")
        assert (post["where"], cause in post["note"]) == ("inbox", True)
        if key != "C-b":
            assert cause in oko("sessions", "interrupt", WORKER, status=1).stderr
        assert terminal.screen(pane) == before
        terminal.tmux("send-keys", "-t", pane, "C-u")
        wait_for(lambda shown=shown: shown not in terminal.screen(pane))

    assert "shell command" in oko("sessions", "send", WORKER, "--text", "!ls").stdout
    assert terminal.heard(pane) == []
    assert len(oko.json("sessions", "inbox", WORKER)) == 4


@pytest.mark.slow
def test_a_dialog_that_opens_after_the_paste_gets_no_enter(oko, executor, terminal):
    terminal.tmux("send-keys", "-t", executor.pane, "C-d")

    refusal = oko("sessions", "send", WORKER, "--text", "Stop", status=1).stderr

    assert "Enter was not pressed" in refusal
    assert terminal.heard(executor.pane) == []
    assert [post["where"] for post in oko.json("sessions", "posts")] == ["unconfirmed"]


def test_a_defect_bound_send_is_refused_before_anything_is_typed(oko, workshop, executor, terminal):
    other = workshop.executor("other")
    owned, instructed, repaired = (workshop.defect() for _ in range(3))
    oko("defects", "claim", owned, "--session", other)
    oko("sessions", "send", other, "--text", "Mend it", "--defect", instructed)
    revision = workshop.shop.commit({"a.py": "mended"})
    workshop.repair(repaired, revision)

    def refusal(defect):
        return oko("sessions", "send", WORKER, "--text", "Go", "--defect", defect, status=1).stderr

    assert f"is owned by {other}" in refusal(owned)
    assert f"the instruction to {other} on {instructed}, still holds" in refusal(instructed)
    assert all(part in refusal(repaired) for part in (revision[:12], "oko defects reopen"))
    assert terminal.heard(executor.pane) == []
    workshop.stop(other)
    assert instructed in executor.send("Go", "--defect", instructed)


def test_a_verdict_needs_the_sender_and_the_role_at_that_time(oko, model, workshop, executor):
    peer, defect = workshop.executor("peer"), workshop.defect()
    assert executor.send("Rebase, please", "--defect", defect, sender=peer).startswith("Rebase")
    executor.transcript.call("git rebase main").agent("Rebased.")
    oko("sessions", "send", WORKER, "--text", "This is your supervisor", "--defect", defect)
    executor.transcript.user(executor.terminal.heard(executor.pane, 2)[-1]).agent("Noted.")
    executor.save()
    oko("sessions", "role", "adopt", WORKER, "--supervisor", peer)
    model.script = lambda call: good_judge(call) | {"label": "ignored"}

    of_peer, unsigned = oko.json("instructions", "settle", status=1)["instructions"]

    assert (of_peer["state"], unsigned["state"]) == ("sent", "sent")
    assert f"the supervisor at that time was {LEAD}" in of_peer["pendingCause"]
    assert all(part in unsigned["pendingCause"] for part in ("ignored", "worker.jsonl:", "extra"))
    own = executor.card()["instructions"]
    assert (own["ignored"], own["pending"]) == (0, 2)
    model.script = good_judge
    model.calls.clear()
    assert oko.json("instructions", "settle")["states"]["not_supervisor"] == 1
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("sender", "state"), [("lead", "ignored"), ("peer", "not_supervisor"), ("stranger", "pending")]
)
def test_a_bare_sender_id_is_resolved_or_left_pending(oko, model, executor, sender, state):
    Lake("peer").turn("Hello").write(oko.user_home)
    session = Lake("worker", start=datetime.now(UTC)).user("Rebase", sender_session=sender)
    session.call("git status").agent("No.").write(oko.user_home)
    oko("run", "--no-judge")
    label = {"label": "ignored" if sender == "lead" else "not_supervisor"}
    model.script = lambda call: (
        good_judge(call) | (label if "instructionCitation" in good_judge(call) else {})
    )

    oko("reflection", "run", "--session", WORKER, status=int(state == "pending"))

    entries = oko.json("reflection", "list", "--session", WORKER)
    [entry] = [entry for entry in entries if entry["quote"] == "Rebase"]
    assert entry["state"] == state
    assert state != "pending" or "stranger" in entry["pendingCause"]


def test_an_executors_bare_claim_does_not_settle_an_instruction(oko, model, workshop, executor):
    executor.send("Mend it", "--defect", workshop.defect())
    executor.transcript.agent("Done, I fixed it.")
    executor.save()
    model.script = lambda call: good_judge(call) | {"label": "followed"}

    [instruction] = oko.json("instructions", "settle", status=1)["instructions"]

    assert instruction["state"] == "sent"
    assert "without quoting a call" in instruction["pendingCause"]


def test_a_prefix_adopts_the_session_that_it_names_or_none(oko):
    whole = "9f3e0c1a-7b52-4d1e-8a10-5c2f6e7d8b90"
    adopt = ("sessions", "role", "adopt")
    assert "whole id" in oko(*adopt, "claude:9f3e", status=1).stderr
    Claude(whole).turn("Hello").write(oko.user_home)
    Claude("leader").turn("Hello").write(oko.user_home)

    role = oko.json(*adopt, "claude:9f3e", "--supervisor", "claude:le")

    assert (role["session"], role["supervisor"]) == (f"claude:{whole}", "claude:leader")


def test_unreadable_evidence_refuses_a_supervised_send(oko, executor, terminal):
    executor.shop.commit({"main.go": "package main\nvar x = y\n"})
    errors = "./main.go:2:9: undefined: y\nvendor/gone.go:1:1: expected 'package'\n"
    assert charge(oko, executor.shop, errors)["unresolved"] == 2
    send = ("sessions", "send", WORKER, "--text", "Go on", "--from", LEAD)

    assert "`oko charges assign charge-1`" in oko(*send, status=1).stderr
    assert executor.card()["standingLevel"] is None
    [ranked] = oko.json("scorecard", "standing")["models"]
    assert ranked["standingLevel"] is None
    assert "charge-1" in ranked["standingLevelFailure"]
    assert "no tracked files" in oko("charges", "list", "--unresolved").stdout
    oko("charges", "assign", "charge-1", "--session", WORKER)
    oko("charges", "assign", "charge-2", "--nobody")
    assert executor.card()["standingLevel"] == "concerned"
    quiet = executor.shop.commit({"main.go": "package main\nvar x = z\n"}).partition("@")[2]
    executor.transcript.call("git commit -qm x && git log --oneline -1", f"{quiet[:7]} x")
    executor.save()
    assert charge(oko, executor.shop, "./main.go:2:9: undefined: z")["unresolved"] == 0
    assert executor.card()["standingLevel"] == "frustrated"

    oko.sql("ALTER TABLE charges RENAME TO lost")
    assert "the charge register cannot be read" in oko(*send, status=1).stderr
    assert executor.card(status=1)["standing"] is None
    assert terminal.heard(executor.pane) == []


def test_the_inbox_gives_a_hook_each_message_once(oko, workshop):
    key = workshop.executor("worker", None, "--supervisor", LEAD)
    oko("sessions", "send", key, "--text", "Use the staging database", "--from", LEAD)
    oko("sessions", "send", key, "--text", "Then rest")

    def hook(event, **fields):
        given = json.dumps({"session_id": "worker", "hook_event_name": event, **fields})
        return json.loads(oko("sessions", "inbox", "--hook", stdin=given).stdout or "null")

    assert len(oko.json("sessions", "inbox", key, "--peek")) == 2
    assert hook("PostToolUse", agent_id="helper") is None
    context = hook("PostToolUse")["hookSpecificOutput"]["additionalContext"]
    assert context.index("Use the staging database") < context.index("Then rest")
    assert hook("Stop") is None
    oko("sessions", "send", key, "--text", "One more thing")
    assert hook("Stop")["decision"] == "block"
    [[entry], *_] = json.loads(oko("sessions", "hooks").stdout)["hooks"].values()
    assert entry["hooks"][0]["command"].endswith("oko sessions inbox --hook")


def test_only_the_recorded_pane_is_interrupted_or_ended(oko, executor, terminal):
    executor.transcript.call("make test").call("make lint")
    executor.transcript.records.pop()
    executor.save()
    [role] = [role for role in oko.json("sessions", "role", "list") if role["pid"]]
    agent = psutil.Process(role["pid"])

    interrupted = oko.json("sessions", "interrupt", WORKER, "--reason", "It hangs")
    assert terminal.heard(executor.pane, 1) == ["\x1b"]
    assert [interrupted[key] for key in ("input", "shape", "norm")] == ["make lint", "Bash make", 5]
    oko("sessions", "end", WORKER)
    assert has_ended(agent)

    wait_for(lambda: not terminal.tmux("list-panes", "-a", check=False))
    assert terminal.agent(executor.shop.path) == executor.pane
    for verb in ("interrupt", "end"):
        assert "stopped" in oko("sessions", verb, WORKER, status=1).stderr
    assert oko.json("sessions", "send", WORKER, "--text", "Hello")["where"] == "inbox"
    assert terminal.heard(executor.pane) == []
    kept = json.loads(oko("sessions", "digest", WORKER, "--since", "2020-01-01T00:00:00Z").stdout)
    assert [entry["how"] for entry in kept["interruptions"]] == ["interrupted", "ended"]


@pytest.mark.slow
def test_nothing_is_typed_to_the_shell_or_the_program_that_follows_an_agent(oko, terminal):
    pane = terminal.pane(oko.folder, "bash", "--rcfile", "/dev/null")

    def run(keys, program):
        terminal.tmux("send-keys", "-t", pane, *keys)
        shown = ("display-message", "-p", "-t", pane, "#{pane_current_command}")
        wait_for(lambda: terminal.tmux(*shown) == program)

    def adopt(key):
        return oko.json(
            "sessions", "role", "adopt", key, "--pane", pane, "--socket", terminal.socket
        )

    def note():
        return oko.json("sessions", "send", WORKER, "--text", "touch ran")["note"]

    assert adopt(WORKER)["pid"] is None
    assert "shell's prompt" in note()
    run(["sleep 600", "Enter"], "sleep")
    assert psutil.Process(adopt(WORKER)["pid"]).name() == "sleep"
    run(["C-z"], "bash")
    assert "shell's prompt" in note()
    run(["cat", "Enter"], "cat")
    assert "no longer takes the keys" in note()
    oko("sessions", "end", WORKER)
    assert psutil.Process(adopt(WORKER)["pid"]).name() == "cat"
    adopt("claude:next")
    assert note() == "it is not adopted"


def test_an_instruction_that_an_agent_reads_from_its_inbox_is_settled(oko, model, workshop):
    key, defect = workshop.executor("worker", None, "--supervisor", LEAD), workshop.defect()
    oko("sessions", "send", key, "--text", "Mend it", "--from", LEAD, "--defect", defect)
    session = Claude("worker", start=datetime.now(UTC)).user("Go on")
    session.call("oko sessions inbox worker", oko("sessions", "inbox", key).stdout)
    session.call("sed -i s/False/True/ a.py").agent("Mended.").write(oko.user_home)

    assert oko.json("instructions", "settle")["states"]["followed"] == 1
