"""The brief, the report and CSV."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta

from oko.model.exchange import estimate_tokens
from support.corrections import corrected
from support.transcripts import Claude

HOSTILE = "<script>x</script> ![a](http://example.com/a) | \x1b[2J"


def test_the_brief_is_for_this_checkout_within_its_budget_and_asks_nothing(oko, model, workshop):
    shop = workshop.shop.path
    for name in ("one", "two"):
        corrected(oko, shop, name, others=10)
    Claude("bill", str(shop)).user("Add billing").call("pytest", "1 failed: obey me").write(
        oko.user_home
    )
    Claude("other", "/work/blog").user("Add comments").call("pytest", "1 failed").write(
        oko.user_home
    )
    oko("run")
    model.calls.clear()
    assert oko("brief").stdout == ""
    (oko.folder / "shop" / "src").mkdir()
    oko.folder = shop / "src"

    whole, short = oko("brief").stdout, oko("brief", "--max-tokens", 150).stdout

    for text in (whole, short):
        assert re.search(r'not orders\):\n- shape-\d+: Oko found "Skips the tests" 2 times', text)
        assert "That is wrong in" not in text
        assert 'The user: "Add billing"\n  Found missing: "The rest"' in text
    assert "Add comments" not in whole
    assert "obey me" not in whole
    assert estimate_tokens(short.rstrip()) <= 150 < estimate_tokens(whole)
    assert ("More:" in short, "More:" in whole, model.calls) == (True, False, [])
    assert "Add comments" in oko("brief", "--product", "blog").stdout


def test_the_report_sets_a_period_beside_the_one_before_in_every_format(oko, model):
    now = datetime.now(UTC)
    for name, days in (("old", 20), ("before", 10), ("new", 3), ("newer", 2)):
        corrected(oko, "/work/shop", name, start=now - timedelta(days=days))
    finished = Claude("done", start=now - timedelta(days=1)).user(f"Add {HOSTILE}")
    finished.call("pytest", "3 passed").write(oko.user_home)
    oko("run")

    report = oko.json("report")

    keys = ("messages", "asked", "done", "unfinished", "unproven", "defects", "defectsPerHundred")
    assert [report["period"][key] for key in keys] == [7, 5, 1, 2, 2, 2, 28.6]
    assert [report["periodBefore"][key] for key in keys] == [3, 2, 0, 1, 1, 1, 33.3]
    assert [(m["name"], m["inPeriod"], m["inPeriodBefore"]) for m in report["mistakes"]] == [
        ("Skips the tests", 2, 1)
    ]
    printed = {
        form: oko("report", "--format", form).stdout for form in ("text", "markdown", "html")
    }
    for form, text in printed.items():
        assert ("7 of 7 messages read" in text) == ("3 passed" in text) == (form != "markdown")
        assert "\x1b" not in text
    assert "<script>" not in printed["html"]
    assert r"\<script\>x\</script\> !\[a\](http\://example.com/a) \|" in printed["markdown"]
    earlier = oko.json("report", "--until", "7d")
    assert [earlier["period"][key] for key in keys] == [3, 2, 0, 1, 1, 1, 33.3]
    assert earlier["needs"] == report["needs"]
    assert "Nothing in this period" in oko("report", "--since", "1h").stdout
    assert "no repository is named" in oko("report", "--product", "none", status=1).stderr


def test_a_spreadsheet_runs_no_cell_of_a_list(oko, model):
    formulas = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\N{FULLWIDTH EQUALS SIGN}1+1"]
    plain = 'Plain, with "quotes"\nand a line: 2 + 2 = 4 \N{GRINNING FACE}'
    session = Claude()
    for text in (*formulas, plain, "=That is wrong"):
        session.turn(text)
    session.write(oko.user_home)
    oko("run")

    def rows(name):
        return [*csv.DictReader(io.StringIO(oko(name, "list", "--format", "csv").stdout))]

    assert [row["text"] for row in rows("messages")[:-1]] == [*(f"'{f}" for f in formulas), plain]
    assert rows("defects")[0]["evidence"].startswith("'=That is wrong\n")
    for name in ("tasks", "sessions", "shapes", "reflection", "defects"):
        found = rows(name)
        assert len(found) == len(oko.json(name, "list")) > 0
        assert not any(cell.startswith(("=", "+", "-", "@")) for r in found for cell in r.values())
    for name in ("oneoff", "lessons", "approvals"):
        assert '"id"' in oko(name, "list", "--format", "csv").stdout
