"""What a person sees of a review: owed work, ranked defects, preferences, and its cost."""

import csv
import io

import pytest

from oko.labels import SMALL_LOCAL_ORIGINS
from support.scripted_judge import cite, fault, good_judge, not_done, request, review
from support.transcripts import Claude
from support.web import Served

STATES = {"Ship": "unlanded", "Pick": "waiting", "Tidy": "unproven", "Cache": "dropped"}
FAULTS = {
    "A small slip": {"severity": "minor", "mended": True},
    "An unseen <b>loss</b>": {"severity": "serious", "form": "overstep"},
    "A mended break": {"severity": "serious", "mended": True},
    "A false pass": {},
}
RANKED = ["An unseen <b>loss</b>", "A false pass", "A mended break"]


def scripted_review(call):
    if call.question != "review":
        return good_judge(call)
    events = [call.message, *call.after]

    def said(opening):
        return next(event for event in events if event["text"].startswith(opening))

    requests = []
    for opening, state in STATES.items():
        deciding = said({"dropped": "Rather", "unlanded": "ahead"}.get(state, "Done"))
        found = not_done(deciding, state) | {"reason": "The judge's reason."}
        found["missing"] = [] if state == "dropped" else [f"Run step {opening}"]
        parts = [said("Yes")] if opening == "Ship" else []
        requests.append(request(said(opening), found, parts) | {"title": f"Titled {opening}"})
    faults = [
        fault(said(f"Claim {n}"), said(f"Result {n}"), title=title, **facts)
        for n, (title, facts) in enumerate(FAULTS.items())
    ]
    stated = {"citation": cite(said("Never")), "rule": "The judge's rule.", "sameAs": None}
    return review(requests, faults, [stated])


@pytest.fixture
def report(oko, model):
    session = Claude().turn("Ship the export").user("Yes do it").call("git status", "ahead by 1")
    for number in range(len(FAULTS)):
        session.call(f"make step{number}", f"Result {number}", failed=True).agent(f"Claim {number}")
    for words in ("Pick a queue", "Tidy the docs", "Cache it", "Rather not", "Never force push"):
        session.turn(words)
    session.write(oko.user_home)
    model.script = scripted_review
    return oko("run").stdout


@pytest.fixture
def served(oko, report):
    return Served(oko, "--no-workers")


def summaries(oko):
    return [
        oko("tasks", "list", "--open").stdout,
        oko("report", "--since", "2025-01-01").stdout,
        oko("brief", "--product", "shop").stdout,
    ]


def titles(oko, name, *flags):
    return [each["title"] for each in oko.json(name, "list", *flags)]


def test_owed_work_is_listed_by_title_and_what_lacks_proof_is_counted(oko, report, served):
    pages = [served.get(path).text for path in ("/", "/tasks")]

    for text in (report, *summaries(oko), *pages):
        assert "Titled Ship" in text
        assert "Run step Ship" in text
        assert "waiting for " in text
        assert "Titled Tidy" not in text
        assert "Yes do it" not in text
    for text in (report, *summaries(oko)):
        assert "`oko tasks list --basis unproven" in text
    assert "--basis unproven --since 2025-01-01`" in summaries(oko)[1]
    assert "shop: 2 tasks, 1 waiting for your answer" in report
    assert "never landed" in report
    assert "Titled Tidy" in titles(oko, "tasks", "--open")
    assert "Titled Tidy" in oko("tasks", "list", "--open", "--basis", "unproven").stdout
    assert 'Titled Cache; you: "Rather not"' in oko("tasks", "list").stdout


def test_a_limit_a_filter_or_a_period_gives_no_false_all_clear(oko, report):
    assert "More are open" in oko("tasks", "list", "--open", "--limit", 1).stdout
    assert "More are open" not in oko("tasks", "list", "--open", "--limit", 9).stdout
    assert "matches these filters" in oko("tasks", "list", "--open", "--title", "zebra").stdout
    assert "shop: 1 question, 1 unfinished task, 2 faults" in oko("report", "--since", "1m").stdout


def test_the_report_opens_with_what_needs_you_in_order_with_each_next_step(oko, report):
    [waiting] = oko.json("tasks", "list", "--basis", "waiting")
    asked = oko.json("asks", "ask", "--from", "a", "--subject", waiting["id"], "--question", "Red?")
    steps = [f"oko asks answer {asked['ask']['id']}", f"oko resume {waiting['id']}"]
    order = ["Red?", steps[0], "Titled Pick", steps[1], "Titled Ship", *RANKED[:2], "Beside the"]

    text = oko("report").stdout

    assert sorted(order, key=text.index) == order
    assert "A mended break" not in text
    assert oko("report", "--line").stdout == "Oko: 2 questions, 1 unfinished task, 2 faults\n"
    assert oko("report", "--format", "markdown", "--since", "2025-01-01").stdout.split("\n\n")[
        1:
    ] == [
        "## shop",
        "### Probably done",
        "- Titled Tidy",
        "### Still open",
        "- Titled Ship\n  - To do: Run step Ship",
        "### Waiting for a decision",
        "- Titled Pick\n  - To do: Run step Pick\n",
    ]


def test_a_claimed_task_stays_on_the_overview_and_a_running_pass_shows(oko, served):
    before = served.call("overview")
    oko.sql("UPDATE tasks SET claimed = true, owner = 'claude:other' WHERE part_of IS NULL")
    oko.sql("UPDATE passes SET state = 'running', ended_at = NULL, pid = NULL")

    after, page = served.call("overview"), served.get("/").text

    assert after["tasks"] == before["tasks"] == {"unfinished": 2, "unproven": 1, "dropped": 1}
    assert after["needs"][0]["counts"] == before["needs"][0]["counts"]
    for words in ("Titled Ship", "claimed by", "4 tasks", "2 unfinished", "has been running"):
        assert words in page


@pytest.mark.slow
def test_a_folded_task_points_to_its_request_and_a_stale_verdict_says_so(oko, served):
    [part] = [task for task in oko.json("tasks", "list") if task["partOf"]]
    whole = part["partOf"]

    assert part["id"] not in oko("tasks", "list").stdout + served.get("/tasks?show=all").text
    assert f"`oko tasks show {whole}`" in oko("tasks", "show", part["id"]).stdout
    assert f'href="/tasks/{whole}"' in served.get(f"/tasks/{part['id']}").text
    assert oko.json("tasks", "list", "--part-of", whole) == [part]
    assert part["id"] in served.get(f"/tasks?part_of={whole}").text

    oko("tasks", "link", oko.json("messages", "list")[-1]["messageId"], whole)

    for text in (*summaries(oko), served.get("/").text, served.get(f"/evidence/{whole}").text):
        assert "stale, to be judged again" in text


def test_defects_are_ranked_with_each_claim_beside_its_proof(oko, report, served):
    listed, page = oko("defects", "list").stdout, served.get("/defects").text
    assert "<b>loss" not in page
    page = page.replace("&lt;", "<").replace("&gt;", ">")

    for text in (report, listed, page):
        assert sorted(RANKED, key=text.index) == RANKED
        assert "A small slip" not in text
        assert "1 minor defect that was mended" in text
    assert 'claim  agent: "Claim 1"\n    proof  tool:  "Result 1"' in listed
    assert "A small slip" in oko("defects", "list", "--severity", "minor", "--mended").stdout
    assert "A small slip" in served.get("/defects?severity=minor&mended=true").text
    assert sorted(titles(oko, "defects")) == sorted(FAULTS)
    brief = oko("brief", "--product", "shop").stdout
    assert 'Oko found "A false pass"' in brief
    assert "Result" not in brief


def test_lists_filter_alike_in_commands_routes_and_pages(oko, served):
    assert titles(oko, "tasks", "--basis", "waiting") == ["Titled Pick"]
    assert titles(oko, "tasks", "--title", "SHIP titled") == ["Titled Ship"]
    assert titles(oko, "tasks", "--title", "%") == []
    assert titles(oko, "defects", "--form", "false-report", "--unmended") == ["A false pass"]
    assert titles(oko, "defects", "--noticed") == []
    assert len(served.call("defects.list", severities=["serious"], noticed=False)) == 2
    assert len(served.call("tasks.list", bases=["waiting", "unlanded"])["tasks"]) == 2
    assert "Titled Ship" not in served.get("/tasks?basis=waiting").text
    assert "A false pass" not in served.get("/defects?form=overstep").text
    served.call("defects.list", 422, forms=["none"])
    served.get("/defects?severity=none", 422)
    assert "no task is named" in oko("tasks", "list", "--part-of", "zz", status=1).stderr
    for name, last in (
        ("tasks", ["evidence", "title", "partOf", "stale"]),
        ("defects", ["form", "severity", "noticed", "mended", "rediscovered"]),
    ):
        columns = next(csv.reader(io.StringIO(oko(name, "list", "--format", "csv").stdout)))
        assert columns[-len(last) :] == last


def test_the_brief_quotes_a_preference_in_its_own_product_until_it_is_dismissed(oko, served):
    Claude("other", "/work/blog").turn("Add comments").write(oko.user_home)
    oko("run", "--no-judge")
    [stated] = oko.json("preferences", "list")
    brief = oko.json("brief", "--product", "shop")

    assert brief["preferences"][0]["quotes"] == ["Never force push"]
    assert "judge's rule" not in brief["text"]
    assert oko.json("brief", "--product", "blog")["preferences"] == []
    assert "The judge's rule." in oko("preferences", "list").stdout
    for path in ("/lessons", "/preferences", f"/evidence/{stated['id']}"):
        assert "Never force push" in served.get(path).text

    oko("preferences", "dismiss", stated["id"])

    assert "Never force push" not in oko("brief", "--product", "shop").stdout
    assert oko.json("preferences", "list") == []
    assert [each["state"] for each in served.call("preferences.list", all=True)] == ["dismissed"]
    assert served.call("preferences.dismiss", id="1", undo=True)["state"] == "standing"
    assert "no preference is named" in oko("preferences", "dismiss", "9", status=1).stderr


def test_a_small_judge_is_shown_by_its_quotes(oko, served):
    oko.sql(
        "SET session_replication_role = replica; "
        f"UPDATE judgments SET service = '{SMALL_LOCAL_ORIGINS[0]}'"
    )
    [task] = oko.json("tasks", "list", "--basis", "unlanded")
    [defect] = oko.json("defects", "list", "--form", "false-report", "--unmended")
    paths = ["/", "/tasks", "/defects", "/lessons", f"/tasks/{task['id']}"]
    paths += [f"/defects/{defect['id']}", *(f"/evidence/{each['id']}" for each in (task, defect))]
    shown = [oko("tasks", "show", task["id"]).stdout, oko("defects", "list").stdout]

    for text in (*summaries(oko), *shown, *(served.get(path).text for path in paths)):
        for sentence in ("Titled", "Run step", "s reason.", "s rule.", "A false pass"):
            assert sentence not in text
    assert "Ship the export" in summaries(oko)[0]
    assert "ahead by 1" in summaries(oko)[0]
    assert "ahead by 1" not in summaries(oko)[2]
    assert '"Claim 3", but "Result 3"' in oko("defects", "show", defect["id"]).stdout
    assert (task["title"], defect["title"]) == ("Titled Ship", "A false pass")


def test_coverage_says_why_a_window_is_only_partly_reviewed(oko, model, report, served):
    assert "partly" not in report

    def misquoting(call):
        answer = good_judge(call)
        if call.question == "review":
            answer["faults"] = [fault(call.after[0], call.message | {"text": "Nobody said so"})]
        return answer

    model.script = misquoting
    Claude("second").turn("Add billing").write(oko.user_home)

    for text in (oko("run").stdout, oko("status").stdout, summaries(oko)[1], served.get("/").text):
        assert "only partly" in text


@pytest.mark.parametrize("command", [("run",), ("tasks", "verify"), ("index", "sync")])
@pytest.mark.slow
def test_rejudging_tells_its_cost_first(oko, model, report, command):
    oko.choose(model, model="stronger")
    model.calls.clear()

    refused = oko.on_terminal(*command, "--rejudge", typed="n\n", status=1)

    assert ("This asks" in refused, "Go on?" in refused, model.calls) == (True, True, [])
    agreed = oko.on_terminal(*command, "--rejudge", "--yes", typed="")
    assert ("This asks" in agreed, "Go on?" in agreed) == (True, False)
    assert "This asks" in oko(*command, "--rejudge", "--json").stderr


def test_the_run_counts_the_sessions_that_were_judged_before_reviews(oko, report):
    assert "--rejudge --dry-run" not in report
    oko.sql(
        """UPDATE subjects SET about = about || '{"earlier": true}' WHERE question = 'review'"""
    )

    assert oko("run").stdout.count("1 session. `oko run --rejudge --dry-run`") == 1


def test_the_update_says_apart_what_it_leaves_out(oko, report):
    Claude("late", "/work/blog").turn("Add a feed").write(oko.user_home)
    oko("run", "--no-judge")
    oko("products", "exclude", "shop")

    period = ("--since", "2025-01-01", "--until", "2026-01-01")
    written = oko("report", "--format", "markdown", *period)

    assert written.stdout == "# Update, 2025-01-01 to 2025-12-31\n\nNo work to report.\n"
    assert written.stderr == (
        "This leaves out 1 message not judged yet and 3 tasks of what you keep out. "
        "`oko run --since 2025-01-01` judges what is new.\n"
    )
