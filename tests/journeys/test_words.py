"""The terminal speaks in its users' words, and its hints keep to what was asked for."""

import re

import click
import pytest

from oko_api.cli.contents import PLACES
from oko_api.cli.output import wrapped
from oko_api.cli.reference import leaves
from oko_api.cli.root import oko as root
from support.corrections import corrected
from support.findings import judge_a_mistake
from support.scripted_judge import good_judge
from support.transcripts import Claude

OLD_WORDS = re.compile(
    r"\b(?:products?|shape[sd]?|runtimes?|pending|ready|no verdict|unproven|without proof"
    r"|agent's word|operators?|ledgers?|registers?|carriage|carried|reflect\w+|factory|linkage"
    r"|settlement|executors?|mechanism tasks?)\b",
    re.IGNORECASE,
)
COMMANDS_FLAGS_AND_IDS = re.compile(r"`[^`]*`|--[\w-]+|\b[\w-]*shape-\d+|/\S+|\{.*\}")


def old_words(text):
    lines = COMMANDS_FLAGS_AND_IDS.sub("", text).splitlines()
    return [line for line in lines if OLD_WORDS.search(line)]


def test_the_daily_commands_say_none_of_the_old_words(oko, model):
    judge_a_mistake(oko, model)
    model.script = good_judge
    for name in ("one", "two"):
        session = Claude(name, "/work/shop").turn(f"Add the export to {name}")
        session.turn(f"That is wrong in {name}").write(oko.user_home)
    oko("run")
    Claude("late", "/work/shop").turn("Add a logo").write(oko.user_home)
    oko("run", "--no-judge")
    tasks = [each["id"] for each in oko.json("tasks", "list", "--open") if each["messageId"]]
    oko("tasks", "mark", tasks[0], "not-done")
    commands = f"""
        report --since 2001-01-01; run --no-judge; tasks list; tasks list --open; defects list;
        tasks show {tasks[0]}; tasks show {tasks[-1]}; defects show 1; shapes list; shapes show 1;
        resume {tasks[0]}; triage; search export; scorecard; status; products list; sessions list;
        brief --product shop; stats snapshot; lessons propose; lessons list; approvals list
    """

    results = {command.strip(): oko(*command.split()) for command in commands.split(";")}

    assert all(result.stdout for result in results.values())
    found = {name: old_words(each.stdout + each.stderr) for name, each in results.items()}
    assert {name: lines for name, lines in found.items() if lines} == {}


def test_the_help_says_none_of_the_old_words():
    top, texts = click.Context(root, info_name="oko"), set()
    for context in (leaf for name in PLACES for leaf in leaves(top, name)):
        texts |= {context.command.help, context.parent.command.help}
        texts |= {*context.command.collect_usage_pieces(context)}
        texts |= {getattr(each, "help", None) for each in context.command.params}

    # That of `sessions role adopt --role`, which names a value that the flag takes.
    assert old_words("\n".join(filter(None, texts))) == ["At first, executor."]


@pytest.mark.slow
def test_a_mistake_is_counted_alike_by_its_list_and_by_itself_and_hints_keep_the_filters(
    oko, model, workshop
):
    for name, folder in (("one", workshop.shop.path), ("two", "/work/blog"), ("3", "/work/blog")):
        corrected(oko, folder, name)
    oko("run")
    [own] = oko.json("shapes", "list", "--product", "shop")

    shown = oko("shapes", "show", own["id"]).stdout
    counts = "3 open of 3 instances, in 3 sessions of blog, shop"
    assert counts in shown
    assert counts in oko("shapes", "list").stdout
    assert len(re.findall(r"^  defect-\d", shown, re.MULTILINE)) == 3
    assert "1 open of 1 instance," in oko("shapes", "show", own["id"], "--product", "shop").stdout
    assert oko.json("shapes", "show", own["id"])["instances"] == 1

    assert "`oko lessons propose --product blog`" in oko("run", "--product", "blog").stdout
    Claude("late", str(workshop.shop.path)).turn("Add a logo").write(oko.user_home)
    oko("run", "--no-judge")
    oko.folder = workshop.shop.path
    listed = oko("tasks", "list", "--here", "--since", "2001-01-01", "--until", "1m").stdout
    assert "`oko tasks read --product shop --since 2001-01-01`" in listed


@pytest.mark.parametrize(
    ("line", "lines"),
    [
        ("", [""]),
        ("  a half-done export job", ["  a half-done", "    export job"]),
        ("See `oko tasks list --open` now", ["See", "`oko tasks list --open`", "now"]),
    ],
)
def test_a_line_breaks_between_words_and_never_inside_a_command(line, lines):
    assert wrapped(line, 16).split("\n") == lines
