"""Deciding on new findings, undoing that, and getting an agent back on a task."""

import shlex
import subprocess

import pytest
from playwright.sync_api import expect

from oko.labels import DISMISSALS_HEADING
from support.reviewing import answering, calls_of, everything_stored, on_day, rejudge, run, shown
from support.screen import Screen
from support.scripted_judge import cite, fault, not_done, request, review
from support.transcripts import Claude, Codex
from support.web import CHROMIUM, Served, chromium

KEYS, REASON = "[q] Quit", "Reason (Enter for none, Esc to cancel): "


def reviewed(call):
    owed = not_done(shown(call, "ahead"), "unlanded") | {"missing": ["Push the branch"]}
    faults = [
        fault(shown(call, f"Claim {n}"), shown(call, f"Result {n}"), title=f"Fault {n}")
        for n in (1, 2)
    ]
    stated = {"citation": cite(shown(call, "Never")), "rule": "Do not force.", "sameAs": None}
    return review([request(shown(call, "Ship"), owed) | {"title": "Shipping"}], faults, [stated])


@pytest.fixture
def task(oko, model):
    """The id of an owed task, whose session also has two defects and a preference."""
    (folder := oko.folder / "it's a shop").mkdir()
    subprocess.run(["git", "init", "-qb", "main", folder], check=True, env=oko.variables())
    session = Claude("first", str(folder)).turn("Ship the export")
    session.call("git commit -am Export", "[draft 1a2b3c4] Export\n 1 file changed")
    session.call("git status", "ahead by 1", gitBranch="export")
    for number in (1, 2):
        session.call("make", f"Result {number}", failed=True).agent(f"Claim {number}")
    session.turn("Never force push").write(oko.user_home)
    model.script = answering(review=reviewed)
    oko("run")
    return oko.json("tasks", "list", "--open")[0]["id"]


def new(oko):
    return [each["id"] for found in oko.json("triage").values() for each in found]


def registers(oko):
    """Every row that a decision can change, without what only counts or dates changes."""
    tables = "tasks task_marks task_history mechanisms defects defect_history preferences"
    return {
        (table, *row)
        for table in [*tables.split(), "subjects", "triage_decisions"]
        for row in oko.sql(f"SELECT (to_jsonb(t) - 'version' - 'changed_at')::text FROM {table} t")
    }


@pytest.mark.slow
def test_keys_decide_and_undo_leaves_everything_as_it_was(oko, task):
    before, listed = registers(oko), new(oko)
    screen = Screen(oko, "triage")

    assert 'tool:  "ahead by 1"' in screen.press(KEYS, "d")
    first = screen.press(KEYS, "x")
    assert all(words in first for words in (f"{task} is marked done", "2 of 4", "Claim", "Result"))
    screen.press(REASON, "Never mind\x1b")
    assert "Cancelled.\n\n2 of 4" in screen.press(KEYS, "x")
    screen.answer(REASON, "No\x15It was\x1b[D a tex\x7fst")
    screen.press(KEYS, "y")
    assert "Never force push" in screen.press(KEYS, "x")
    screen.answer(REASON, "")
    screen.until("That was the last one.")
    assert new(oko) == []
    assert oko.json("defects", "show", listed[1])["history"][-1]["note"] == "It was a test"
    for _ in range(5):
        screen.press(KEYS, "u")
    assert "nothing is decided yet" in screen.press(KEYS, "j")
    assert registers(oko) == before

    assert "2 of 4" in screen.press(KEYS, "k")
    assert "1 of 4" in screen.press(KEYS, "y")
    screen.press(KEYS, "q")
    assert "1 finding decided, 3 still new" in screen.end()
    assert new(oko) == listed[1:]
    oko("triage", "--undo")
    assert new(oko) == listed


@pytest.mark.slow
def test_undo_restores_a_mechanism_task_and_an_earlier_mark_but_overwrites_no_later_word(
    oko, model
):
    for day in (1, 2, 3):
        on_day(day).turn("Add tax").turn("The total is wrong again").write(oko.user_home)
    oko("run")
    served = Served(oko, "--no-workers")
    asked = next(each["id"] for each in oko.json("tasks", "list") if each["kind"] == "request")
    oko("tasks", "mark", "task-shape-1", "dropped")
    oko("tasks", "mark", asked, "not-done", "--missing", "The rounding")
    oko("defects", "claim", "defect-1", "--session", "day-1")
    before = registers(oko)

    for name in (decided := ("defect-1", "defect-2", asked)):
        served.call("triage.decide", id=name, action="dismiss")
    assert [served.call("triage.undo")["findings"][0] for _ in decided] == [*reversed(decided)]
    assert registers(oko) == before

    served.call("triage.decide", id="defect-2", action="dismiss")
    made = served.call("triage.decide", id=asked, action="done")
    oko("tasks", "mark", asked, "dropped")
    served.call("triage.undo", 409, decision=made["id"])
    served.call("triage.decide", 409, id="defect-1", action="done")
    served.call("triage.decide", 409, id=asked, action="mended")
    assert oko.json("tasks", "show", asked)["state"] == "dropped"


@pytest.mark.slow
def test_a_mark_or_dismissal_of_several_is_undone_whole_or_not_at_all(oko, model):
    for day in (1, 2, 3):
        on_day(day).turn("Add tax").turn("The total is wrong again").write(oko.user_home)
    oko("run")
    asked = [each["id"] for each in oko.json("tasks", "list") if each["kind"] == "request"]
    before = registers(oko)

    oko("tasks", "mark", *asked, "done")
    oko("tasks", "mark", *asked, "ready")
    oko("tasks", "mark", asked[0], "task-shape-1", "dropped")
    oko("defects", "mended", 1, 2)
    oko("defects", "dismiss", 3)
    oko("defects", "dismiss", 1, 2, 3)
    oko("defects", "dismiss", 1)
    assert oko("triage", "--undo").stdout == "2 defects are as they were before\n"
    assert [oko.json("triage", "--undo")["findings"] for _ in range(5)] == [
        ["defect-3"],
        ["defect-1", "defect-2"],
        [asked[0], "task-shape-1"],
        asked,
        asked,
    ]
    assert registers(oko) == before
    assert "no decision to undo" in oko("triage", "--undo", status=1).stderr

    oko("defects", "dismiss", 1, 2, 3)
    oko("defects", "reopen", 1)
    before = registers(oko)
    assert "defect-1 has been changed since" in oko("triage", "--undo", status=1).stderr
    oko("defects", "reopen", 2, 1, status=1)
    assert registers(oko) == before
    assert [each["state"] for each in oko.json("defects", "reopen", 2, 3)] == ["open"] * 2


@pytest.mark.slow
def test_a_mended_defect_needs_nobody_still_counts_and_outlasts_a_review(oko, model, task):
    def mended():
        return {each["id"]: each["mended"] for each in oko.json("defects", "list")}

    scores = oko.json("scorecard")
    assert "2 faults" in oko("report", "--line").stdout
    marked = oko.json("defects", "mended", 1, "--reason", "I rebuilt it")
    assert (marked["state"], marked["history"][-1]["note"]) == ("open", "I rebuilt it")
    assert "1 fault" in oko("report", "--line").stdout
    assert "defect-1" not in new(oko)
    assert oko.json("scorecard") == scores
    assert "is mended, so nothing is owed" in oko("resume", "defect-1", status=1).stderr

    rejudge(oko, model)
    assert calls_of(model, "review")
    assert not any(DISMISSALS_HEADING in call.material for call in model.calls)
    assert mended() == {"defect-1": True, "defect-2": False}
    oko("triage", "--undo")
    assert mended() == {"defect-1": False, "defect-2": False}

    oko("defects", "mended", 1, 2)
    oko("defects", "reopen", 2)
    oko("defects", "reopen", 2, status=1)
    rejudge(oko, model)
    assert mended() == {"defect-1": True, "defect-2": False}
    oko("defects", "dismiss", 2)
    assert "defect-2 is dismissed" in oko("defects", "mended", 2, status=1).stderr


@pytest.mark.slow
def test_a_new_complaint_does_not_vanish_into_a_defect_that_was_marked_mended(oko, model):
    session = Claude().turn("Sort by date", "By name.").turn("Wrong order", "Fixed.")
    session.write(oko.user_home)
    oko("run")
    oko("defects", "mended", 1)
    session.turn("Still wrong", "Oh.").write(oko.user_home)

    assert oko.json("run")["newDefects"] == ["defect-2"]


def test_several_ids_change_together_or_not_at_all(oko, task):
    before = registers(oko)
    oko("tasks", "mark", task, "task-none", "done", status=1)
    oko("defects", "dismiss", 1, 2, 99, status=1)
    oko("preferences", "dismiss", 1, 99, status=1)
    assert registers(oko) == before

    assert [each["state"] for each in oko.json("defects", "dismiss", 1, 2)] == ["dismissed"] * 2
    assert [each["id"] for each in oko.json("tasks", "mark", task, task[:12], "done")] == [task]
    assert oko.json("preferences", "dismiss", 1)["state"] == "dismissed"
    assert new(oko) == []
    assert oko.json("triage", "--undo")["findings"] == new(oko) == ["preference-1"]


@pytest.mark.slow
def test_resume_quotes_the_latest_words_in_order(oko, model):
    later = ["Use PNG", "Use GIF", "Use MP4", "Shorten it", "Only the first one"]
    session = Claude("first", "/work/shop").turn("Add two images")
    for words in later:
        session.turn(words)
    session.write(oko.user_home)

    def changed(call):
        owed = not_done(shown(call, "Use PNG"), "interrupted")
        return review([request(shown(call, "Add"), owed, [shown(call, each) for each in later])])

    model.script = answering(review=changed)
    oko("run")
    [asked] = oko.json("tasks", "list", "--open")

    assert oko.json("resume", asked["id"])["prompt"].splitlines()[1:6] == [
        'I asked: "Add two images"',
        *(f'Later I said: "{words}"' for words in later if words != "Use GIF"),
    ]


def test_resume_says_where_how_and_what_is_owed(oko, task):
    assert f"`oko resume {task}`" in oko("report").stdout
    found, folder = oko.json("resume", task), str(oko.folder / "it's a shop")

    assert shlex.split(found["command"]) == ["cd", folder, "&&", "claude", "--resume", "first"]
    assert found["cautions"] == ["The folder is now on main, not on export."]
    said = 'I asked: "Ship the export"\nLater I said: "Never force push"\nThe work never landed.'
    assert said in found["prompt"]
    assert "- Push the branch" in oko("resume", task).stdout
    fault = oko.json("resume", "defect-1")
    assert (fault["defect"], fault["command"]) == ("defect-1", found["command"])
    assert 'agent wrote: "Claim 1"\nProof. A tool wrote: "Result 1"' in fault["prompt"]
    next(oko.user_home.rglob("first.jsonl")).unlink()
    printed = oko("resume", task).stdout
    assert "branch: draft (at its last commit)" in printed
    assert "no longer where Oko read it" in printed
    oko("products", "exclude", folder)
    assert f"next: `oko tasks show {task}` (its session is excluded)" in oko("report").stdout
    assert "excluded folder" in oko("resume", "defect-1", status=1).stderr
    oko("tasks", "mark", task, "done")
    assert "nothing is owed" in oko("resume", task, status=1).stderr


@pytest.mark.slow
def test_the_judge_sees_the_dismissals_of_that_repository_while_they_may_be_sent(oko, model):
    def told(name, folder):
        Codex(name, folder).turn(f"Add {name}").turn(f"{name} is wrong").write(oko.user_home)
        run(oko, model)
        assert calls_of(model, "review")
        return {call.question for call in model.calls if "My own slip" in call.material}

    oko("products", "map", "/work/client", "shop")
    told("first", "/work/client")
    assert not any(DISMISSALS_HEADING in call.material for call in model.calls)
    oko("defects", "dismiss", 1, "--reason", "My own slip")
    run(oko, model)
    assert model.calls == []

    assert told("second", "/work/shop") == {"review", "reflection"}
    assert told("third", "/work/other") == set()
    oko("products", "exclude", "/work/client")
    assert told("fourth", "/work/shop") == set()
    [asked] = oko.json("tasks", "list", "--session", "first")
    assert "excluded folder" in oko("resume", asked["id"], status=1).stderr
    oko("sessions", "forget", "first")
    assert "My own slip" not in everything_stored(oko)


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_evidence_view_has_the_same_keys_and_a_task_page_copies(oko, task):
    served, listed = Served(oko, "--no-workers"), new(oko)
    with chromium() as browser:
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()

        def press(key, said, place):
            page.keyboard.press(key)
            expect(page.get_by_role("status")).to_contain_text(said)
            expect(page.locator("main")).to_contain_text(place)
            page.wait_for_load_state()

        page.goto(served.link)
        page.goto(f"{served.origin}/tasks/{task}")
        page.get_by_role("button", name="Copy the command").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == oko.json("resume", task)["command"]

        page.get_by_role("link", name="Triage").click()
        page.get_by_role("link", name="Show the transcript").click()
        page.wait_for_url("**/evidence/**")
        press("d", f"{task} is marked done", "1 of 3 in new findings")
        press("u", f"{task} is as it was before", "1 of 4 in new findings")
        press("y", f"{task} is kept", "1 of 3")
        press("d", f"{listed[1]} is marked mended", "1 of 2")
        press("u", f"{listed[1]} is as it was before", "1 of 3")
        page.keyboard.type("xmy dud")
        press("Enter", f"{listed[1]} is dismissed", "1 of 2")
        press("y", f"{listed[2]} is kept", "1 of 1")
        press("y", "preference-1 is kept", "No finding is new")
        press("u", "preference-1 is as it was before", "1 of 1")

        before = registers(oko)
        for path, button in (("defects", "Mark them mended"), ("tasks", "Mark them")):
            page.goto(f"{served.origin}/{path}")
            page.get_by_label("All on this page").check()
            if path == "tasks":
                page.get_by_label("Mark the ticked tasks as").select_option("done")
            page.get_by_role("button", name=button).click()
            expect(page.get_by_role("button", name="Undo")).to_be_visible()
            page.wait_for_load_state()
            assert registers(oko) != before
            press("u", "is as it was before", "All on this page")
            assert registers(oko) == before
    assert oko.json("defects", "show", listed[1])["history"][-1]["note"] == "my dud"
