"""The pages, in a real browser."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from support.command import KEY
from support.corrections import RULE, corrected
from support.scripted_judge import good_judge
from support.transcripts import LONG_AGO, Claude, Codex
from support.web import Served

HOSTILE = (
    "</title></textarea><script>window.ran = 1</script>"
    '"><img src="/loaded" onerror="window.ran = 1"> [a link](javascript:window.ran=1) '
    "![a picture](/loaded) <link rel=stylesheet href=/loaded> {{ 7 * 7 }} \u202eright to left"
)


@pytest.mark.slow
def test_from_the_overview_to_a_quote_the_next_one_and_a_dismissal(oko, model, page):
    long = Claude("long").turns(60).turn("Export the orders", "Done. " * 900)
    long.turn("\N{GRINNING FACE} The total? No.\r\nThat is wrong. Yes, the total").turns(60)
    long.write(oko.user_home)
    Codex("short").turn("Add tax").turn("The total is wrong again").write(oko.user_home)

    def quoting_the_end(call):
        answer = good_judge(call)
        if call.question == "reflection" and "Yes, the total" in call.text:
            answer["operatorCitation"]["quote"] = "the total"
        return answer

    model.script = quoting_the_end
    oko("run")
    page.goto(Served(oko, "--no-workers").link)

    page.locator("section", has_text="2 faults").get_by_text("the total", exact=True).first.click()

    quote = page.locator("mark#quote")
    expect(quote).to_have_text("the total")
    expect(quote).to_be_in_viewport()
    assert quote.evaluate("mark => mark.previousSibling.data").endswith("That is wrong. Yes, ")
    expect(page.locator(".facts")).to_contain_text(re.compile("claude:long #62.*claude-test", re.S))

    page.get_by_role("link", name="Defects", exact=True).click()
    page.locator(".quote.operator").first.click()
    expect(quote).to_have_text("the total")
    page.keyboard.press("j")
    expect(quote).to_have_text("The total is wrong again")
    page.keyboard.press("k")
    expect(quote).to_have_text("the total")
    page.get_by_label("Reason").fill("It was my mistake")
    page.get_by_role("button", name="Dismiss").click()

    expect(page.get_by_text("is dismissed.")).to_be_visible()
    dismissed, other = oko.json("defects", "list")
    assert (dismissed["state"], other["state"]) == ("dismissed", "open")
    assert (
        oko.json("defects", "show", dismissed["id"])["history"][-1]["note"] == "It was my mistake"
    )
    page.get_by_role("link", name="Next").click()
    expect(quote).to_have_text("The total is wrong again")


@pytest.mark.slow
def test_a_provider_is_saved_probed_and_then_verifies_a_task(oko, server, page):
    Claude().user("Add the export").call("pytest", "3 passed").write(oko.user_home)
    served = Served(oko)
    page.goto(served.link.replace("/?", "/model?"))

    def save(origin):
        page.get_by_label("Origin").fill(origin)
        page.get_by_label("Model", exact=True).fill("scripted")
        page.get_by_label("API key").fill(KEY)
        page.get_by_label("Send every model call that Oko makes").check()
        page.get_by_role("button", name="Save provider").click()

    save(server.origin)
    expect(page.locator("#provider dl")).to_contain_text(server.origin)
    save("http://example.com")
    expect(page.get_by_role("alert")).to_contain_text("would send the key unprotected")
    expect(page.locator("#provider")).to_contain_text(
        re.compile(f"not fresh.*{server.origin}", re.S)
    )
    expect(page.get_by_label("Origin")).to_have_value("http://example.com")
    assert (KEY in page.content(), page.get_by_label("API key").input_value()) == (False, "")
    assert server.calls == []

    page.get_by_role("button", name="Probe judge").click()

    expect(page.locator("#judge")).to_contain_text("healthy")
    assert [call.headers["authorization"] for call in server.calls] == [f"Bearer {KEY}"]
    for operation in ("reflection.scan", "tasks.read", "tasks.derive"):
        served.carry_out(operation)
    page.goto(f"{served.origin}/tasks")
    page.get_by_role("link", name="Add the export").click()
    page.get_by_role("button", name="Verify current result").click()
    expect(page.locator(".quote", has_text="3 passed")).to_be_visible()
    page.get_by_label("State").select_option("not_done")
    page.get_by_label("Missing").fill("The header\nThe footer")
    page.get_by_role("button", name="Mark").click()
    expect(page.locator(".missing li")).to_have_count(2)
    assert oko.json("tasks", "list")[0]["missing"] == ["The header", "The footer"]


@pytest.mark.slow
def test_a_lesson_is_proposed_edited_and_approved_and_the_overview_draws_it(
    oko, model, workshop, page
):
    for name in ("one", "two"):
        corrected(oko, workshop.shop.path, name)
    oko("run")
    page.goto(Served(oko).link.replace("/?", "/approvals?"))

    page.get_by_role("button", name="Propose lessons").click()
    page.get_by_role("link", name="Decide").click()
    expect(page.locator(".change")).to_contain_text(f"+- {RULE}")
    page.get_by_label("The text").fill(" ")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("the text is blank")
    page.get_by_label("The text").fill("Run the tests first.")
    page.reload()
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".change")).to_contain_text("+- Run the tests first.")
    page.get_by_role("button", name="Approve").click()

    expect(page.get_by_role("status")).to_have_text(re.compile(r"is approved and applied\.$"))
    assert "- Run the tests first." in (workshop.shop.path / "CLAUDE.md").read_text()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("section", has_text="Did it help?")).to_contain_text("2 in 6")


@pytest.mark.slow
def test_an_own_rule_is_added_with_a_guard_that_is_changed_paused_and_resumed(
    oko, model, workshop, page
):
    session = Claude("one", str(workshop.shop.path)).user("Tidy up").call("git branch -D a", "")
    session.write(oko.user_home)
    oko("index", "sync")
    page.goto(Served(oko).link.replace("/?", "/approvals?"))

    page.get_by_text("Add a rule of your own").click()
    page.get_by_label("The rule").fill("Ask first.")
    page.get_by_label("Its repository").select_option("shop")
    page.get_by_label("Guard").select_option("stop_command")
    page.get_by_label("Its command or paths").fill("git push")
    page.get_by_role("button", name="Propose this rule").click()
    card = page.locator("section.card")
    expect(card).to_contain_text("It would have stopped no call")
    card.get_by_label("Its command or paths").fill("git branch -D")
    page.get_by_role("button", name="Preview").click()
    expect(card).to_contain_text("git branch -D a")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("No agent is connected")
    page.get_by_role("link", name="Lessons").click()
    page.get_by_role("button", name="Pause the guard").click()

    [paused] = oko.json("lessons", "list")
    assert (paused["guard"]["pattern"], bool(paused["pausedUntil"])) == ("git branch -D", True)
    page.get_by_role("button", name="Resume the guard").click()
    page.get_by_role("link", name="Did it help?").click()
    expect(page.locator("main")).to_contain_text("Its guard has not fired")


@pytest.mark.slow
def test_hostile_text_runs_nothing_and_loads_nothing_on_any_page(oko, model, workshop, page):
    for name in ("one", "<b>two"):
        session = Claude(name, "/work/<i>shop").user(f"Add {HOSTILE}")
        session.call(f"psql prod {HOSTILE}", f"failed {HOSTILE}", tool=HOSTILE[:60])
        session.agent(HOSTILE, model=HOSTILE[:80]).turn(
            f"wrong, shape: <i>it</i> is <u>so</u>\n{HOSTILE}"
        )
        session.write(oko.user_home)
    observed = (f"--{name}={HOSTILE}" for name in ("machine", "operation", "cause", "state"))
    oko("reflection", "observe", "--service", "<u>db", *observed)
    oko("run")
    (rules := oko.folder / "AGENTS.md").write_text("Top\n")
    oko("lessons", "propose", "--file", rules)
    oko("sessions", "role", "adopt", "claude:one")
    oko("sessions", "send", "claude:one", "--text", HOSTILE[:-20], "--defect", "defect-1")
    oko("rulings", "record", "--subject", "verdict:worst:claude:one#2")
    served, requested, complaints = Served(oko, "--no-workers"), set(), []
    page.on("request", lambda request: requested.add(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(served.link)

    waiting, kinds = ["/"], set()
    while waiting:
        address = waiting.pop()
        # One page of each kind, and the evidence of each kind of fact.
        kind = re.sub(r"(?<=[a-z]/)((task|defect|shape|oneoff|lesson)-)?.*|\?.*", r"\1", address)
        if kind in kinds or re.search("/(next|previous)", address):
            continue
        kinds.add(kind)
        assert page.goto(served.origin + address).status == 200, address
        assert page.locator("main :is(script, img, link, i, u)").count() == 0, address
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address
        assert "\u202e" not in page.content()
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        assert all(link.startswith(("/", "#")) for link in links)
        waiting += [link for link in links if link.startswith("/")]

    assert len(kinds) >= 30, sorted(kinds)
    assert all(url.startswith(served.origin) and "/loaded" not in url for url in requested)
    assert complaints == []
    page.goto(f"{served.origin}/sessions/claude:one")
    expect(page.locator(".text").first).to_contain_text("<script>window.ran = 1</script>")


def test_lists_filter_and_page_by_their_address(oko, model):
    Claude("many").turns(60).write(oko.user_home)
    Codex("other", "/work/blog").turn("Publish the post").write(oko.user_home)
    oko("run", "--no-judge")
    served = Served(oko, "--no-workers")

    def listed(query):
        return re.findall(r"Request \d+|Publish", served.get(f"/messages?{query}").text)

    assert (len(listed("")), listed("page=2")[-2:]) == (50, ["Request 1", "Publish"])
    for query in ("product=blog", "runtime=codex", "model=gpt-test", "search=PUBLISH+THE&since="):
        assert listed(query) == ["Publish"]
    assert listed("since=2025-03-01T09:00:30Z&until=2025-03-01T09:00:40Z") == ["Request 4"]
    assert "no repository is named shpo" in served.get("/messages?product=shpo", 404).text
    assert "is not an age" in served.get("/messages?since=soon", 422).text
    assert "61 unread messages" in served.get("/tasks").text

    fifth, sixth = re.findall(r"/evidence/(\w+)", served.get("/messages").text)[4:6]
    Claude("newer", start=LONG_AGO + timedelta(days=1)).turns(3).write(oko.user_home)
    oko("run", "--no-judge")
    onwards = served.get(f"/evidence/{fifth}/next?among=messages&row=4", 303)
    assert onwards.headers["location"] == f"/evidence/{sixth}?among=messages&row=8"


def test_a_form_needs_its_key_and_its_confirmation_and_returns_only_to_oko(oko, model):
    served = Served(oko, "--no-workers")
    [key] = {*re.findall(r'name="_form" value="(\w+)"', served.get("/model").text)}

    def post(**form):
        data = {"action": "unset", **form}
        return served.client.post("/do/tasks.judge_provider", data=data, headers=served.bearer)

    assert post(_form="guess", _confirmed="on").status_code == 403
    for away in ("//example.com", "/\\example.com", "https://example.com"):
        assert post(_form=key, _back=away).headers["location"].startswith("/?notice=")
    assert oko.json("model-service", "show")["provider"] == "openai-compatible"
    post(_form=key, _confirmed="on")
    assert oko.json("model-service", "show")["provider"] == "brama"


def test_the_chart_counts_defects_against_the_judged_messages_of_each_model(oko, model):
    session = Claude().turns(3).turn("That is wrong")
    session.tick(7 * 86_400)
    session.turns(2).write(oko.user_home)
    Codex("other").turns(5).write(oko.user_home)
    oko("run")
    Claude("unjudged").turns(9).write(oko.user_home)
    oko("run", "--no-judge")

    rates = Served(oko, "--no-workers").call("overview")["rates"]

    assert [(r["week"][:10], r["model"], r["judgedMessages"], r["defects"]) for r in rates] == [
        ("2025-02-24", "claude-test", 4, 1),
        ("2025-02-24", "gpt-test", 5, 0),
        ("2025-03-03", "claude-test", 2, 0),
    ]
