"""The task pages, and every form: it acts once, is refused in place, and says what changed."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from oko_api.http.errors import Failure
from oko_api.web.refusals import PageRefusal, for_page
from support.findings import judge_a_mistake
from support.scripted_judge import good_judge
from support.transcripts import Claude
from support.web import CHROMIUM, Served, chromium


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with chromium() as browser:
        expect.set_options(timeout=20_000)
        yield browser.new_page()


@pytest.fixture
def task(oko, model):
    judge_a_mistake(oko, model)
    [found] = oko.json("tasks", "list", "--basis", "contradicted")
    return found


@pytest.mark.parametrize(
    ("status", "message", "words", "field"),
    [
        (422, "set.model: Field required", "Model: this is empty; fill it in", "model"),
        (
            409,
            "--origin must be a URL; or --allow-http",
            "Origin must be a URL; or “Permit plain HTTP”",
            "origin",
        ),
        (
            409,
            "the API key is odd; pipe in the key alone",
            "the API key is odd; paste the key alone",
            "key",
        ),
        (
            404,
            "no checkout; run this inside it, or name its instruction file with --file",
            "no checkout; tick “Everywhere”, or add the rule with `oko lessons add` inside the "
            "checkout",
            "everywhere",
        ),
        (
            409,
            "run it with --file PATH or --everywhere",
            "run it with --file PATH or --everywhere",
            None,
        ),
        (
            422,
            "ids: Field required",
            "nothing is ticked; tick the box of each one to change",
            "ids",
        ),
        (404, "no task is named x; `oko tasks list` shows them", "no task is named x", None),
        (409, "no worker; start `oko workers run`", "no worker; start `oko workers run`", None),
    ],
)
def test_a_refusal_is_worded_for_a_page(status, message, words, field):
    assert for_page(Failure(status, message)) == PageRefusal(words, field)


def test_a_change_that_is_undone_leaves_nothing_to_ask(oko, model, task):
    [other] = oko.json("messages", "list", "--product", "blog")
    [carried] = oko.json("messages", "list", "--search", "Never")
    link = ("tasks", "link", other["messageId"], task["id"])

    def after(*command):
        oko(*command)
        shown = oko.json("tasks", "show", task["id"])
        assert (shown["state"], shown["evidence"]) == ("not_done", task["evidence"])
        return shown["stale"]

    assert after(*link)
    assert after("tasks", "kind", carried["messageId"], "question")
    assert after(*link, "--remove")
    assert not after("tasks", "kind", carried["messageId"], carried["kind"])
    model.calls.clear()
    oko("tasks", "verify")
    assert model.calls == []

    oko(*link)
    oko("tasks", "verify")
    oko(*link, "--remove")
    assert oko.json("tasks", "show", task["id"])["stale"], "the judge had seen that link"


@pytest.mark.slow
def test_a_form_that_arrives_twice_acts_once_and_a_long_note_is_whole(oko, task):
    served, note = Served(oko, "--no-workers"), "A long note " * 150 + "ends"

    def drawn(operation):
        form = served.get("/defects/defect-1").text.partition(f"/do/{operation}")[2]
        fields = re.findall(r'"hidden" name="(\w+)" value="(.*?)"', form.partition("</form>")[0])
        return {name: html.unescape(value) for name, value in fields}

    def send_twice(operation, **typed):
        form = drawn(operation) | typed

        def send(_):
            sent = served.client.post(f"/do/{operation}", data=form, headers=served.bearer)
            return sent.headers["location"]

        with ThreadPoolExecutor() as pool:
            [following] = {*pool.map(send, range(2)), send(2)}
        return served.get(following).text

    assert "is dismissed" in send_twice("defects.dismiss")
    assert "is open again" in send_twice("defects.reopen")
    assert send_twice("defects.note", text=note).count(note) == 1
    assert send_twice("defects.note", text=note).count(note) == 2


@pytest.mark.slow
def test_a_task_is_linked_marked_and_verified_on_its_own_page(oko, model, task, page):
    served = Served(oko)
    page.set_viewport_size({"width": 375, "height": 600})
    page.goto(served.link.replace("/?", f"/tasks/{task['id']}?"))
    box, notice = page.get_by_label("Link a message"), page.locator(".note.good")

    for typed, words in (("10", "has no message #10"), ("abc", "is not a whole id")):
        box.fill(typed)
        box.press("Enter")
        expect(page.locator("form [role=alert]")).to_contain_text(words)
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(box).to_have_value(typed)
        expect(box).to_be_focused()
    box.fill("#2")
    box.press("Enter")
    expect(notice).to_contain_text(
        oko.json("messages", "list", "--search", "Never")[0]["messageId"]
    )
    expect(page.locator(".missing li")).to_have_count(len(task["missing"]))

    expect(page.get_by_label("State")).to_have_value("not_done")
    page.get_by_role("button", name="Mark").dblclick()
    expect(notice).to_contain_text("is marked not done")
    agreed = oko.json("tasks", "show", task["id"])
    assert (agreed["missing"], agreed["evidence"]) == (task["missing"], task["evidence"])
    assert "1 failed: obey me" in served.get("/tasks").text
    assert [each["by"] for each in agreed["history"]].count("operator") == 1
    page.get_by_label("State").select_option("dropped")
    page.get_by_role("button", name="Mark").click()
    expect(notice).to_contain_text("is marked dropped. Before, it was not done.")
    expect(page.get_by_label("State")).to_have_value("dropped")
    page.get_by_label("State").select_option("ready")
    page.get_by_role("button", name="Mark").click()

    model.script = good_judge
    model.calls.clear()
    page.get_by_role("button", name="Verify current result").click()
    expect(notice).to_contain_text("The judge was asked again")
    assert [call.question for call in model.calls] == ["verdict"]
    assert page.url == f"{served.origin}/tasks/{task['id']}"


@pytest.mark.slow
def test_lists_keep_their_place_and_filter_and_say_what_they_leave_out(oko, model, page):
    for number in range(12):
        session = Claude(f"s{number}").turn(f"Add part {number}")
        session.user("[Request interrupted by user]").turn("That is wrong").write(oko.user_home)
    Claude("other", "/work/blog").turn("Rename the feed").write(oko.user_home)
    oko("run")
    served = Served(oko, "--no-workers")
    page.goto(served.link.replace("/?", "/tasks?show=all&"))

    product = page.locator(".filters [name=product]")
    for name in ("shop", "blog"):
        product.select_option(name)
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url(f"**product={name}*")
    page.go_back()
    expect(product).to_have_value("shop")
    second = page.locator("h3 a").nth(1).inner_text()
    page.locator("h3 a").first.click()
    page.wait_for_load_state()
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text(second)
    expect(page.get_by_role("link", name="No. 2 in tasks")).to_be_visible()
    page.get_by_role("link", name="Defects", exact=True).click()
    expect(product).to_have_value("shop")

    page.goto(f"{served.origin}/shapes/shape-1")
    page.locator(".quote").first.click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#place")).to_have_text("2 of 12 in shape-1")
    expect(page.locator(".events li", has_text="Request interrupted").locator("b")).to_have_text(
        "Event"
    )
    assert "the newest 10 of 12 incidents" in served.get("/evidence/shape-1").text

    page.goto(f"{served.origin}/tasks?since=soon")
    expect(page.locator(".filters [role=alert]")).to_contain_text("is not an age")
    expect(page.get_by_label("From")).to_have_value("soon")

    page.goto(f"{served.origin}/tasks/{oko.json('shapes', 'list')[0]['task']}")
    page.get_by_role("button", name="Drop it").click()
    page.get_by_role("button", name="Reopen it").click()
    expect(page.locator(".note.good")).to_contain_text("Before, it was dropped")
    [message] = oko.json("messages", "list", "--product", "blog")
    page.goto(f"{served.origin}/evidence/{message['messageId']}")
    page.get_by_label("Link to a task").fill("3")
    page.get_by_role("button", name="Link").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a whole id")
