"""The digest, the scorecard and the fleet's pages say what happened, in a real browser."""

import socket

import pytest
from playwright.sync_api import expect

from support.command import KEY
from support.model_server import Http
from support.scripted_judge import good_judge
from support.transcripts import Claude, Codex, Pi
from support.web import Served
from support.workshop import SHAPE

pytestmark = pytest.mark.slow


def visit(page, served, address):
    page.goto(served.link)
    page.goto(served.origin + address)


def test_a_digest_opens_on_the_whole_session_and_leads_to_each_place(oko, page):
    session = Pi(parentSession="earlier").user("Begin")
    for number in range(60):
        session.call(f"make step-{number}")
    session.call("touch a.py && git commit -q -m Mend").agent("Done.")
    session.records[0]["timestamp"] = session.tick(7200)
    session.turn("Thanks").write(oko.user_home)
    oko("run", "--no-judge")

    visit(page, Served(oko, "--no-workers"), "/digests/omp:s-1")

    figures = page.locator(".figures dd")
    expect(figures).to_have_text(["2", "61", "0", "1", "1+"])
    expect(page.get_by_text("62 of these prompts and calls were copied")).to_be_visible()
    page.get_by_role("link", name="Its last hour").click()
    expect(figures).to_have_text(["1", "0", "0", "0", "0"])
    page.get_by_label("Since").fill("5000d")
    page.get_by_role("button", name="Read").click()
    page.get_by_role("link", name="Show all 61").click()
    page.get_by_role("link", name="Next").click()
    page.locator("li", has_text="make step-55").get_by_role("link").click()
    expect(page.locator(".focus")).to_contain_text("make step-55")
    expect(page.locator(".focus")).to_be_in_viewport()


def test_the_scorecard_keeps_to_its_filters_and_its_counts_open_what_they_count(oko, model, page):
    Claude().turns(28).turn("That is wrong").turn("The tax is wrong").write(oko.user_home)
    Codex("other", "/work/blog").turns(2).write(oko.user_home)
    oko("run")
    oko("defects", "dismiss", "defect-1")

    visit(page, Served(oko, "--no-workers"), "/scorecard")

    agents = page.locator("#by-runtime")
    expect(agents).to_contain_text("Too early to compare")
    expect(agents.locator("[data-label='Per 100 messages']")).to_have_text(
        ["3 (1 to 17)", "too few to tell"]
    )
    page.locator("select[name=product]").select_option("shop")
    page.get_by_role("button", name="Filter").click()
    expect(agents.locator("tbody th")).to_have_text(["Claude Code"])
    agents.locator("[data-label=Defects] a").click()
    expect(page.locator("main ul.rows > li")).to_have_count(1)
    assert "product=shop" in page.url


def test_a_pass_says_what_it_waits_for_and_a_redraw_keeps_the_focus(oko, model, page):
    served = Served(oko)
    visit(page, served, f"/passes/{served.carry_out('run')['id']}")
    expect(page.get_by_role("status")).to_contain_text("No session was found")

    Claude().turns(1).write(oko.user_home)
    model.script = lambda call: Http(503, "overloaded")
    address = f"{served.origin}/passes/{served.call('run')['passId']}"
    page.goto(address)
    expect(page.get_by_role("status")).to_contain_text("HTTP 503: overloaded")
    page.goto(f"{served.origin}/model")
    expect(page.locator("#judge")).to_contain_text("not answering")
    page.goto(address)
    page.get_by_role("button", name="Cancel").focus()
    model.script = lambda call: Http(503, "still down")
    expect(page.get_by_role("status")).to_contain_text("still down")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()

    model.script = good_judge
    oko.choose(model, "another")
    expect(page.get_by_role("alert")).to_contain_text("if the model was changed, run again")
    assert served.carry_out("run")["state"] == "done"


def test_a_routine_is_redrawn_when_its_pass_ends(oko, model, page):
    served = Served(oko)
    visit(page, served, "/fleet")
    row = page.locator("tr", has_text="prune")
    row.get_by_role("button", name="Run now").focus()

    name = served.carry_out("routines.run", id="prune")["id"]

    expect(row.locator(f"[data-label='Last run'] a[href='/passes/{name}']")).to_be_visible()
    expect(row.get_by_role("button", name="Run now")).to_be_focused()


def test_a_closed_port_costs_nothing_and_no_brama_takes_a_removed_providers_place(oko, page):
    Claude().turns(1).write(oko.user_home)
    served = Served(oko, "--no-workers")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{closed.getsockname()[1]}"
        served.call("tasks.judge_provider", action="set", origin=origin, model="none", key=KEY)
        oko("run", status=1)

    visit(page, served, f"/passes/{oko.json('passes', 'list')[0]['id']}")

    expect(page.get_by_role("alert")).to_contain_text("is unreachable")
    expect(page.locator("dt:text-is('Input tokens') + dd")).to_have_text("0")
    page.goto(f"{served.origin}/model")
    page.get_by_label("Remove the saved provider and its key").check()
    page.get_by_role("button", name="Remove provider").click()
    expect(page.locator("#provider")).to_contain_text("None is chosen.")
    expect(page.locator("body")).not_to_contain_text("decision-model")


def test_a_mistyped_signal_is_not_green_and_a_class_has_one_open_defect(oko, workshop, page):
    def declare(product, shape):
        watched = (
            "--measure",
            "class_instances",
            "--level",
            0,
            "--product",
            product,
            "--shape",
            shape,
        )
        described = ("--title", "Many", "--impact", "Time", "--mechanism", "One")
        oko("reflection", "signals", "declare", "--name", "pile", *watched, *described)
        page.reload()

    def recorded():
        return oko.json("reflection", "signals", "pass")[0]["defect"]

    workshop.defect(), workshop.defect(shape="Another flaw entirely")
    visit(page, Served(oko, "--no-workers"), "/signals")
    for product, shape, flag in (("shpo", SHAPE, "--product"), ("shop", "Skips certs", "--shape")):
        declare(product, shape)
        expect(page.locator("main .badge")).to_have_text("watches nothing")
        expect(page.locator("main")).to_contain_text(f"check how {flag} is spelt")

    declare("shop", SHAPE)
    oko("defects", "dismiss", first := recorded())
    second = recorded()
    assert f"{second} is already open" in oko("defects", "reopen", first, status=1).stderr
    declare("shop", "Another flaw entirely")
    assert recorded() == second
