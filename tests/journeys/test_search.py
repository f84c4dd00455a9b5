"""`oko search`, and its page."""

import html
import re
from uuid import UUID

import pytest
from playwright.sync_api import expect

from oko.labels import SMALL_LOCAL_ORIGINS
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.sessions.search import search
from support.findings import judge_a_mistake
from support.transcripts import Claude, Codex
from support.web import CHROMIUM, Served, chromium

SAID = [
    "Do not push to main",
    "Push it, and do not\nwait",
    "You deleted both branches with git branch -D",
    "Look at src/orders/views.py and the <template> tag",
    "Make it ŻÓŁTY",
]
ANSWER = "The migration is reversible"
FOUND = {
    "main push": [0],
    "pushing": [1, 0],
    '"do not push"': [0],
    "“not wait”": [1],
    '"push not"': [],
    '"push main': [0],
    "deleting branch": [2],
    "git branch -D": [2],
    "views.py": [3],
    "template": [3],
    "żółty": [4],
    "push absent": [],
    "push ' & | ! :* \\ ( %s": [],
    "push ' & | ! :* \\ (": [1, 0],
    "onlyinoutput": [],
}


def finding(oko, words, filters=None, **options):
    return search(Settings.read(oko.variables()), words, filters or Filters(), **options)


def marked(hit):
    return [piece.text for piece in hit.pieces if piece.is_match]


def test_words_match_in_any_order_and_form_and_a_phrase_only_whole(oko):
    session = Claude()
    for words in SAID:
        session.turn(words)
    session.call("ls", "onlyinoutput").agent(ANSWER).write(oko.user_home)
    Codex("other", "/work/blog").turn("Write the migration").write(oko.user_home)
    oko("run", "--no-judge")

    def snippets(words, filters=None, **options):
        return [hit.snippet for hit in finding(oko, words, filters, **options).conversation]

    assert {words: snippets(words) for words in FOUND} == {
        words: [SAID[n] for n in numbers] for words, numbers in FOUND.items()
    }
    assert marked(finding(oko, "deleting both").conversation[0]) == ["deleted", "both"]
    assert snippets("migrations") == [ANSWER, "Write the migration"]
    assert snippets("migrations", kinds=("answer",)) == snippets("migration", limit=1) == [ANSWER]
    for only in ({"product": "blog"}, {"runtime": "codex"}, {"model": "gpt-test"}, {"offset": 1}):
        assert snippets("migration", Filters(**only)) == ["Write the migration"]
    assert f"\n  {ANSWER}\n" in oko("search", "reversible", "migrations").stdout
    assert oko.json("search", "push", "--until", "2020-01-01")["conversation"] == []
    assert "not punctuation" in oko("search", "&&", status=1).stderr

    oko.sql("UPDATE events SET superseded = true WHERE text = %s", ANSWER)
    assert snippets("reversible") == []


def test_findings_are_searched_but_not_a_small_judges_sentences(oko, model):
    (oko.user_home / ".claude").mkdir()
    judge_a_mistake(oko, model)

    def kinds(words, **filters):
        return [(hit.kind, hit.state) for hit in finding(oko, words, Filters(**filters)).findings]

    everything = [("preference", "standing"), ("defect", "open"), ("task", "unfinished")]
    assert (kinds("export"), kinds("export", offset=2)) == (everything, everything[2:])
    assert kinds("export", product="blog") == []
    oko.sql(
        "SET session_replication_role = replica; "
        f"UPDATE judgments SET service = '{SMALL_LOCAL_ORIGINS[0]}'"
    )
    assert kinds("export") == everything[:1]

    oko("lessons", "add", "--text", "Check each invoice", "--everywhere")
    assert kinds("invoices", product="blog") == [("rule", "proposed")]
    assert finding(oko, "invoices", for_agent=True).findings == []
    served = Served(oko, "--no-workers")
    [link] = re.findall(r'href="(/evidence/[^"]+)"', served.get("/search?search=invoice").text)
    assert "Check each invoice" in served.get(link).text

    oko.sql("UPDATE lessons SET state = 'applied', product_id = (SELECT min(id) FROM products)")
    [rule] = finding(oko, "invoices", for_agent=True).findings
    oko("products", "exclude", rule.product)
    assert finding(oko, "invoices", for_agent=True).findings == []


def test_each_hit_names_a_command_that_shows_it_and_its_neighbours(oko):
    session = Claude("long")
    for number in range(1, 10):
        session.user(f"Question {number}").agent("A needle" if number == 5 else f"Answer {number}")
    session.write(oko.user_home)
    oko("run", "--no-judge")

    def follow(printed, label=""):
        return oko(*re.search(f"{label} +oko (.*)", printed)[1].split()).stdout

    def said(printed):
        return re.findall(r"^  (\w+ \w+)$", printed, re.MULTILINE)

    shown = follow(oko("search", "needle").stdout)
    assert said(shown) == ["Answer 4", "Question 5", "A needle", "Question 6", "Answer 6"]
    assert "<- here\n  A needle" in shown
    assert said(follow(shown, "Later:"))[-1] == "Answer 7"
    first = oko("sessions", "show", "long", "--message", 1).stdout
    assert (said(first), "Earlier:" in first) == (["Question 1", "Answer 1", "Question 2"], False)
    assert (
        "no event numbered 999" in oko("sessions", "show", "long", "--around", 999, status=1).stderr
    )

    oko("lessons", "add", "--text", "Check each invoice", "--everywhere")
    assert "holds: " in follow(oko("search", "invoice").stdout)


@pytest.fixture
def long_session(oko):
    """Its last message has more distinct words than one tsvector can hold."""
    pasted = " ".join(UUID(int=n * 3**70 % 2**128).hex * 4 for n in range(9000))
    session = Claude("long").turns(150).user(f"Pasted {pasted} the <b>needle</b> broke {pasted}")
    session.agent("The needle is mended").write(oko.user_home)
    oko("run", "--no-judge")
    return Served(oko, "--no-workers")


def test_a_result_opens_at_its_place_even_deep_in_a_huge_message(long_session):
    served = long_session
    results = served.get("/search?search=needles").text
    links = map(html.unescape, re.findall(r'href="(/sessions/[^"]+)#quote"', results))
    answer, message = (served.get(link).text for link in links)

    assert "&lt;b&gt;<mark>needle</mark>&lt;/b&gt; broke" in results
    assert 'The <mark id="quote" class="chosen">needle</mark> is mended' in answer
    assert '<mark id="quote" class="chosen">needle</mark>&lt;/b&gt; broke' in message
    assert 'href="/sessions/claude:long?ordinal=151#focus"' in results
    opened = served.get("/sessions/claude:long?ordinal=120").text
    assert "#120" in opened.partition('id="focus"')[2][:200]
    assert "has no message #999" in served.get("/sessions/claude:long?ordinal=999", 404).text
    assert "claude:long" in served.get("/sessions?search=mending").text


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_browser_shows_the_match_on_screen(long_session):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(long_session.link)
        for section in ("Overview", "Triage", "Defects", "Write my update"):
            page.get_by_role("link", name=section, exact=True).first.click()
            page.wait_for_load_state()
            page.keyboard.press("/")
            expect(page.get_by_role("searchbox")).to_be_focused()
        page.keyboard.type("broke needle")
        page.keyboard.press("Enter")
        page.locator("h3 a").click()

        expect(page.locator("#quote")).to_be_in_viewport()
        expect(page.locator("mark")).to_have_text(["needle", "broke"])
