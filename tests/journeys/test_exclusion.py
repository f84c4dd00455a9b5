"""`oko products exclude`: what is excluded is in no table, log or request."""

import json
import shutil
import subprocess
from datetime import timedelta

import pytest

from oko.folders import Folder
from support import transcript_lake
from support.command import wait_for
from support.more_transcripts import Copilot, Gemini, OpenCode
from support.stored import everything_stored
from support.transcripts import LONG_AGO, Claude, Codex, Droid, Kimi, Lake, Pi

ACME, WORD, SINCE = "/clients/acme", "Classified", "2020-01-01T00:00:00Z"


def private(writer, session, directory=ACME, **others):
    return writer(session, directory, **others).turn(f"{WORD} {session}", f"{WORD} work")


def traces(oko, model):
    logs = [log.read_text() for log in oko.home.glob("logs/*")]
    return str([everything_stored(oko), logs, [call.body for call in model.calls]])


def write_subagent(oko, parent, directory):
    child = Claude(parent.session, directory).turn(f"{WORD} errand", f"{WORD} report")
    path = (oko.user_home / parent.place()).with_suffix("") / "subagents" / "agent-1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(child.data())


def test_no_runtime_brings_it_in_until_it_is_let_back(oko, model):
    writers = (Claude, Codex, Pi, Droid, Kimi, Gemini, OpenCode, Copilot)
    for writer in writers:
        private(writer, f"of-{writer.__name__}", f"{ACME}/api").write(oko.user_home)
    parent = private(Claude, "parent")
    parent.write(oko.user_home)
    write_subagent(oko, parent, "/elsewhere")  # newer, so it is read first
    wanderer = Claude("wanderer").turn(f"{WORD}, soon").turns(70)
    wanderer.directory = ACME
    wanderer.turn("Now here").write(oko.user_home)
    Claude("neighbour", f"{ACME}-fans").turn("Sort by date").write(oko.user_home)

    oko("products", "exclude", ACME)
    report = oko.json("run")

    assert (report["intake"]["excluded"], report["complete"]) == (len(writers) + 3, True)
    assert oko.texts() == ["Sort by date"]
    assert WORD not in traces(oko, model)
    for command in (("run", "--session"), ("sessions", "digest", "--since", SINCE)):
        assert f"is of the excluded folder {ACME}" in oko(*command, "parent", status=1).stderr

    assert oko.json("products", "exclude", "--remove", ACME) == []
    oko("run", "--no-judge")

    assert sum(WORD in text for text in oko.texts()) == len(writers) + 2


def test_a_lake_does_not_bring_it_in(oko, model):
    private(Lake, "exported").write(oko.user_home)
    Lake("other").turn("Sort by date").write(oko.user_home)
    oko("products", "exclude", ACME)

    oko("run")
    transcript_lake.install(oko, "now")
    private(Lake, "archived").write(transcript_lake.archive_of(oko))

    assert "is of the excluded" in oko("run", "--session", "archived", status=1).stderr
    assert oko.texts() == ["Sort by date"]
    assert WORD not in traces(oko, model)


def test_a_live_session_is_refused_before_it_is_ever_indexed(oko, model):
    private(Claude, "live").write(oko.user_home)
    oko("products", "exclude", ACME)

    for command in (("digest", "live", "--since", SINCE), ("send", "live", "--text", WORD)):
        assert "is of the excluded folder" in oko("sessions", *command, status=1).stderr
    assert WORD not in traces(oko, model)


@pytest.mark.slow
def test_what_is_stored_is_never_sent_and_can_be_forgotten(oko, model):
    secret = "/work/shop/secret"
    oko("products", "map", "/work/shop", "shop")
    old = Claude("old", secret).turn(f"{WORD} plan", f"{WORD} work").turn(f"Wrong {WORD} order")
    old.write(oko.user_home)
    oko("run")
    private(Claude, "unjudged", secret).write(oko.user_home)
    oko("run", "--no-judge")

    assert [each["storedSessions"] for each in oko.json("products", "exclude", secret)] == [2]
    model.calls.clear()
    old.turn("Appended later").write(oko.user_home)
    later = Claude("later", start=LONG_AGO + timedelta(days=1)).turn("Sort by date", "By name.")
    later.turn("Wrong order").write(oko.user_home)
    shown = oko("run").stdout
    oko.choose(model, "another")
    oko("run", "--rejudge")
    oko("lessons", "propose")

    assert "its folder or repository is excluded" in shown
    assert {"review", "shape"} <= {call.question for call in model.calls}
    assert WORD not in str([call.body for call in model.calls])
    assert "Appended later" not in everything_stored(oko)

    assert "Forgot 2 sessions" in oko.on_terminal("products", "exclude", secret, typed="y\n")
    assert WORD not in traces(oko, model)

    oko("products", "exclude", secret, "--remove")
    oko("run", "--no-judge")
    assert "Appended later" in oko.texts()


def test_a_product_is_excluded_wherever_it_lies(oko, model):
    private(Claude, "first").write(oko.user_home)
    oko("run", "--no-judge")
    assert "no repository that Oko knows" in oko("products", "exclude", "acne", status=1).stderr

    listed = oko.json("products", "exclude", "ACME", "--forget")
    private(Codex, "second", "/laptop/acme").write(oko.user_home)
    oko("run")

    assert listed == [{"kind": "product", "name": "acme", "storedSessions": 0}]
    assert WORD not in traces(oko, model)
    assert "is not excluded" in oko("products", "exclude", "--remove", "shop", status=1).stderr


@pytest.mark.parametrize(
    ("directory", "is_covered"),
    [("/clients/acme/.build/run-1/cwd", True), ("/clients/acme-2/src", False), ("/clients", False)],
)
def test_a_product_covers_what_lies_below_its_folder(oko, directory, is_covered):
    private(Claude, "top").write(oko.user_home)
    private(Claude, "stored", directory).write(oko.user_home)
    oko("run", "--no-judge")

    oko("products", "exclude", "acme", "--forget")
    private(Claude, "later", directory).write(oko.user_home)
    oko("run", "--no-judge")

    assert len(oko.texts()) == (0 if is_covered else 2)


@pytest.mark.parametrize("name", ["acme", ACME])
def test_its_questions_go_with_it(oko, model, name):
    def ask(sender, subject, question, status=0):
        flags = ("--from", sender, "--subject", subject, "--question", question, "--json")
        return oko("asks", "ask", *flags, status=status)

    private(Claude, "first").write(oko.user_home)
    oko("run", "--no-judge")
    answered = json.loads(ask("claude:first", "prices", f"{WORD} price?").stdout)["ask"]["id"]
    oko("asks", "answer", answered, "--text", f"{WORD} yes")
    ask("an agent", "acme", f"{WORD} date?")
    ask("an agent", "shop", "Which colour?")

    oko("products", "exclude", name)
    assert "excluded" in ask("claude:first", "prices", f"{WORD} again?", status=1).stderr
    oko.sql("UPDATE subjects SET closes_at = NULL")
    oko("run")
    assert WORD not in str([call.body for call in model.calls])

    oko("products", "exclude", name, "--forget")
    assert WORD not in traces(oko, model)
    assert [each["ask"]["question"] for each in oko.json("asks", "list")] == ["Which colour?"]


@pytest.mark.slow
def test_jobs_that_were_queued_before_it_are_not_asked(oko, model):
    Claude("busy", ACME).turns(6).write(oko.user_home)
    model.hold_after(len(model.calls))
    command = oko.start("run")
    wait_for(lambda: len(model.calls) == 6)

    oko("products", "exclude", ACME)
    model.release()

    assert command.wait(60) == 0
    assert not model.asked("review")


@pytest.mark.slow
def test_routines_keep_it_out(oko, model):
    private(Claude, "private").write(oko.user_home)
    Claude("other").turn("Sort by date").write(oko.user_home)
    oko("products", "exclude", ACME)
    oko("routines", "list")
    oko.sql("UPDATE routines SET counted_from = now() - interval '10 days'")

    oko.start_workers()
    wait_for(lambda: model.asked("review"))

    assert WORD not in traces(oko, model)


def test_a_folder_holds_its_worktrees_and_links_even_once_they_are_gone(tmp_path):
    main, tree, link = tmp_path / "clients" / "acme", tmp_path / "tree", tmp_path / "link"
    (main / "secret").mkdir(parents=True)
    link.symlink_to(main)
    for command in (
        ("init",),
        ("remote", "add", "origin", "git@example.com:Acme/api.git"),
        ("-c", "user.name=t", "-c", "user.email=t@t", "commit", "--allow-empty", "-m", "first"),
        ("worktree", "add", tree),
    ):
        subprocess.run(["git", "-C", main, *command], check=True, capture_output=True)

    def holds(folder, directory, remote=None):
        return Folder(str(folder), tmp_path / "user").holds(str(directory), remote)

    assert holds(main, link / "src")
    assert holds(link, main)
    assert holds(main.parent, tree)
    assert holds(main / "secret", tree / "secret" / "deep")
    assert not holds(main / "secret", tree)
    assert not holds(main, tmp_path / "clients" / "acme-2")
    shutil.rmtree(tree)
    assert holds(main, tree / "src")
    assert holds(main.parent, "/gone", "https://example.com/acme/api")
    assert not holds(main, "/gone", "https://example.com/acme/other")
