"""The daily jobs in a real browser, and the words of every page."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from support.corrections import corrected
from support.findings import judge_a_mistake
from support.reviewing import answering, shown
from support.scripted_judge import done, good_judge, request, review
from support.transcripts import LONG_AGO, Claude, Codex
from support.web import Served

OLD_WORDS = re.compile(
    r"\b(products?|(un)?shape[ds]?(?!-\d)|runtimes?|pending|ready|unproven|operator|ledger|register"
    r"|carriage|carried|reflect\w*|factory|linkage|settle\w*|executors?|mechanisms?"
    r"|without proof|no verdict yet|only the agent.s word)\b",
    re.IGNORECASE,
)
# Commands, ids and paths keep their names, and a transcript its words.
_VISIBLE_TEXT = """() => {
    document.querySelectorAll("code, .id, q, .text, h3.plain a").forEach((each) => each.remove());
    const hints = [...document.querySelectorAll("*")].flatMap((each) =>
        ["placeholder", "title", "aria-label"].map((name) => each.getAttribute(name) ?? ""));
    const walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) hints.push(walker.currentNode.data);
    return hints.join(" ").replace(/`[^`]*`|wrote: ".*"|\\S*\\/\\S*/g, "");
}"""


def open_at(page, oko, address):
    served = Served(oko, "--no-workers")
    page.goto(served.link)
    page.goto(served.origin + address)
    return served


def press(page, name):
    page.get_by_role("button", name=name).click()


@pytest.mark.slow
def test_no_page_uses_the_old_words(oko, model, workshop, page):
    judge_a_mistake(oko, model, workshop.shop.path)
    model.script = good_judge
    for name in ("one", "two"):
        corrected(oko, workshop.shop.path, name)
    Codex("by-hand").user("Mend it").call("psql prod", "UPDATE 1").write(oko.user_home)
    oko("run")
    oko("lessons", "propose")
    oko("approvals", "approve", oko.json("approvals", "list")[0]["id"])
    oko("lessons", "add", "--text", "Ask first.", "--product", "shop")
    oko("tasks", "mark", oko.json("tasks", "list", "--basis", "contradicted")[0]["id"], "not-done")
    oko("asks", "ask", "--from", "an agent", "--subject", "colour", "--question", "Red?")
    oko("products", "exclude", "blog")
    Claude("unjudged").turns(2).write(oko.user_home)
    oko("run", "--no-judge")
    served = open_at(page, oko, "/")

    waiting, kinds, found = ["/", "/passes/pass-1", "/update?since=2025-01-01"], set(), {}
    while waiting:
        address = waiting.pop()
        # One page of each kind and view, and the evidence of each kind of finding.
        kind = re.sub(r"(?<=[a-z]/)([a-z]+-)?.*|\?.*", r"\1", address)
        kind += "".join(re.findall(r"show=(?:all|pending|unproven)|update\?since=2025", address))
        if kind in kinds or re.search("/(next|previous)", address):
            continue
        kinds.add(kind)
        assert page.goto(served.origin + address).status == 200, address
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        waiting += [link.partition("#")[0] for link in links if link.startswith("/")]
        if old := {each[0] for each in OLD_WORDS.finditer(page.evaluate(_VISIBLE_TEXT))}:
            found[address] = old

    assert found == {}
    assert {"/reflection", "/shapes/shape-", "/evidence/", "/fleet", "/exclusions"} <= kinds


@pytest.mark.slow
def test_a_client_is_kept_out_forgotten_and_let_back_in(oko, model, page):
    judge_a_mistake(oko, model)
    (oko.folder / "shop").mkdir()  # where the server runs, and no part of that repository
    served, box = open_at(page, oko, "/"), page.get_by_label("Folder or repository")
    resume = page.get_by_role("link", name="Get an agent back on it")
    expect(resume).to_have_count(1)
    page.get_by_role("link", name="Keep a client out").click()

    for typed in ("shpo", ".", "clients/acme"):
        box.fill(typed)
        press(page, "Keep it out")
        expect(page.locator("form [role=alert]")).to_contain_text(f"no repository named {typed};")
        expect(box).to_have_value(typed)
        expect(box).to_be_focused()
    assert oko.json("products", "exclude") == []
    box.fill("shop")
    press(page, "Keep it out")
    expect(page.get_by_role("status")).to_contain_text("already holds 1 session")
    page.goto(served.origin)
    expect(page.locator("main")).to_contain_text("its session is kept out")
    expect(resume).to_have_count(0)

    page.get_by_role("link", name="kept out").click()
    page.get_by_label("Forget 1 session of the repository shop").check()
    page.locator("[name=sessions]").evaluate("field => field.value = 0")
    press(page, "Forget what is stored")
    expect(page.get_by_role("alert")).to_contain_text("nothing was forgotten")
    page.get_by_label("Forget 1 session of the repository shop").check()
    page.get_by_role("button", name="Forget what is stored").dblclick()
    expect(page.get_by_role("status")).to_have_text("Forgot 1 session.")
    assert [each["product"] for each in oko.json("messages", "list")] == ["blog"]

    box.fill("~/clients/acme")
    press(page, "Keep it out")
    expect(page.get_by_role("status")).to_contain_text("check its spelling")
    row = page.locator("li", has_text="repository shop")
    row.locator("summary").click()
    row.get_by_label("Store the sessions").check()
    row.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("no longer keeps out the repository shop")
    [left] = oko.json("products", "exclude")
    assert (left["kind"], left["name"]) == ("folder", str(oko.user_home / "clients/acme"))


@pytest.mark.slow
def test_the_update_has_what_was_finished_in_its_period_and_is_copied(oko, model, page):
    def finishing(call):
        if not (proof := shown(call, "3 passed")):
            return good_judge(call)
        return review([request(shown(call, "Add"), done(proof))])

    for name, days in (("early", 0), ("slow", 10), ("late", 30)):
        session = Claude(name).user(f"Add the {name} part")
        session.tick(timedelta(days=days).total_seconds())
        session.call("pytest", "3 passed").write(oko.user_home)
    Claude("marked", "/work/blog").turn("Rename the feed").write(oko.user_home)
    model.script = answering(review=finishing)
    oko("run")
    oko("tasks", "mark", oko.json("tasks", "list", "--product", "blog")[0]["id"], "done")
    since, until = (f"{LONG_AGO + timedelta(days=days):%Y-%m-%d}" for days in (5, 20))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_at(page, oko, "/update")
    text = page.locator("#update")

    expect(text).to_have_text(re.compile(r"## blog\s+### Done\s+- .*Rename the feed\W*$"))
    page.get_by_label("Repository").select_option("shop")
    press(page, "Filter")
    expect(page.locator(".empty")).to_contain_text("no work to report")
    page.get_by_label("From").fill(since)
    page.get_by_label("Before").fill(until)
    press(page, "Filter")
    press(page, "Copy the update")

    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    period = ("--since", since, "--until", until)
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == oko("report", "--format", "markdown", "--product", "shop", *period).stdout
    assert re.findall(r"Add the (\w+) part", copied) == ["slow"]
    assert oko.json("report", *period)["finished"] == []


@pytest.mark.slow
def test_triage_answers_keys_at_once_and_its_buttons_are_in_view(oko, model, page):
    judge_a_mistake(oko, model)
    [task] = oko.json("tasks", "list", "--basis", "contradicted")
    page.set_viewport_size({"width": 1280, "height": 500})
    open_at(page, oko, "/triage")

    def key(name, place, said=None):
        with page.expect_navigation():
            page.keyboard.press(name)
        expect(page.locator("main")).to_contain_text(f"{place} in new findings")
        expect(page.get_by_role("button", name="Keep")).to_be_in_viewport()
        if said:
            expect(page.get_by_role("status")).to_contain_text(said)

    key("d", "1 of 2", f"{task['id']} is marked done")
    key("u", "1 of 3", "is as it was before")
    key("j", "2 of 3")
    page.keyboard.type("xa dud")
    key("Enter", "2 of 2", "defect-1 is dismissed")
    key("y", "1 of 1", "preference-1 is kept")
    key("e", "1 of 1")
    expect(page.locator("mark#quote")).to_be_visible()
    assert oko.json("defects", "show", "defect-1")["history"][-1]["note"] == "a dud"
    assert oko.json("tasks", "show", task["id"])["state"] == "not_done"


@pytest.mark.slow
def test_several_are_marked_and_dismissed_from_their_lists(oko, model, page):
    for name in ("one", "two", "three"):
        corrected(oko, "/work/shop", name)
    oko("run")
    served, boxes = open_at(page, oko, "/tasks"), page.locator(".tick")

    page.get_by_label("Mark the ticked tasks as").select_option("dropped")
    page.get_by_label("Reason").fill("Old")
    press(page, "Mark them")
    expect(page.locator("form [role=alert]")).to_contain_text("nothing is ticked")
    ticked = {boxes.nth(n).get_attribute("value") for n in (0, 2)}
    boxes.nth(0).check(), boxes.nth(2).check()
    press(page, "Mark them")
    expect(page.get_by_role("status")).to_have_text("2 tasks are marked dropped.")
    dropped = [each for each in oko.json("tasks", "list") if each["state"] == "dropped"]
    assert {(each["id"], each["reason"]) for each in dropped} == {(each, "Old") for each in ticked}

    page.goto(f"{served.origin}/defects")
    page.get_by_label("All on this page").check()
    page.locator(".tick[value=defect-2]").uncheck()
    page.get_by_role("button", name="Dismiss the ticked").dblclick()
    expect(page.get_by_role("status")).to_have_text("Dismissed 2 defects.")
    assert [each["id"] for each in oko.json("defects", "list", "--open")] == ["defect-2"]


@pytest.mark.slow
def test_questions_are_answered_and_the_overview_follows_a_pass(oko, model, page):
    judge_a_mistake(oko, model)
    asking = ("asks", "ask", "--from", "an agent", "--subject", "colour", "--question")
    oko(*asking, "Red?", "--choice", "Yes, red", "--choice", "No")
    oko(*asking, "Which font?")
    running = "UPDATE passes SET state = 'running', ended_at = NULL, pid = NULL"
    ended = "UPDATE passes SET state = 'done', ended_at = now()"
    oko.sql(running)
    served, note = open_at(page, oko, "/"), page.locator("#running")
    box = page.locator("li", has_text="Which font?").get_by_label("Your answer")

    expect(note).to_contain_text("has been running")
    with page.expect_navigation():
        oko.sql(ended)
    expect(note).to_be_hidden()
    oko.sql(running)
    page.reload()
    box.fill("Inter")
    oko.sql(ended)
    expect(page.get_by_role("link", name="Show what it found")).to_be_visible()
    box.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Your answer is recorded.")
    page.goto(f"{served.origin}/asks")
    press(page, "Yes, red")

    expect(page.locator(".empty")).to_contain_text("No question waits")
    assert [each["ask"]["answer"] for each in served.call("asks.list")] == ["Inter", "Yes, red"]


@pytest.mark.slow
def test_an_empty_period_and_a_stopped_pass_give_advice_that_a_page_can_follow(oko, model, page):
    judge_a_mistake(oko, model)
    served = open_at(page, oko, "/scorecard?since=7d")

    page.get_by_role("link", name="compare over all time").click()
    expect(page.locator("#by-runtime")).to_contain_text("Claude Code")

    oko.sql("UPDATE passes SET refusal = 'too long; declare it with --context-tokens'")
    for address in ("/passes", "/passes/pass-1"):
        page.goto(served.origin + address)
        expect(page.locator("main")).to_contain_text("declare it with Context size")


@pytest.mark.slow
def test_what_a_flag_would_mend_has_a_button_or_a_box(oko, model, page):
    for name in ("one", "two"):
        path = corrected(oko, "/gone/shop", name).write(oko.user_home)
    for name in ("shop", "blog"):
        corrected(oko, f"/gone/{name}", name, shape="Makes small slips")
    oko("run")
    oko("products", "exclude", "blog")
    oko("lessons", "propose")
    path.write_bytes(path.read_bytes() + b"rubbish\n")
    served = Served(oko)
    page.goto(served.link.replace("/?", "/approvals?"))

    expect(page.locator(".card .note")).to_contain_text("press “Propose it for everywhere”")
    press(page, "Propose it for everywhere")
    page.wait_for_url("**/lessons")
    assert [each["paths"] for each in oko.json("approvals", "list")] == [
        [str(oko.user_home / ".claude/CLAUDE.md")]
    ]

    with page.expect_navigation():
        press(page, "Propose anyway")
    page.wait_for_url("**/lessons")
    assert len(oko.json("approvals", "list")) == 2

    page.goto(f"{served.origin}/sources")
    folder = page.locator("details", has_text=".claude/projects")
    folder.locator("summary").click()
    folder.get_by_label("Check this folder whole").check()
    folder.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("or tick “Skip bad lines” to set")
    expect(folder.get_by_label("Skip bad lines")).to_be_focused()
    for box in folder.get_by_role("checkbox").all():
        box.check()
    folder.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("1 line rejected")
