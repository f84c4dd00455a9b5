"""The help, the completion, and the docs that must agree with them."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from oko_api.cli.contents import EVERYDAY, PLACES
from oko_api.cli.examples import examples_of
from oko_api.cli.reference import leaves, reference
from oko_api.cli.results import result_types
from oko_api.cli.root import oko as root
from oko_api.operations.fleet.starting import PassRequest
from support.command import INSTALLED, PROJECT

ROOT = click.Context(root, info_name="oko")
COMMANDS = [leaf for name in PLACES for leaf in leaves(ROOT, name)]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def test_every_command_has_an_example_that_it_accepts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "oko.backup").touch()
    for context in COMMANDS:
        path = context.command_path.split()[1:]
        [example] = examples_of(" ".join(path))
        arguments = shlex.split(re.split(" [<>] ", example)[0])[1 + len(path) :]
        context.command.make_context(path[-1], arguments, context.parent)
        assert example in context.get_help()


def test_the_help_shows_the_everyday_commands_and_the_way_to_the_rest(oko):
    short, whole = oko("--help", COLUMNS=80).stdout, oko("--help-all").stdout

    assert len(short.splitlines()) <= 40
    everyday = [name for names in EVERYDAY.values() for name in names]
    assert re.findall(r"\$ oko (\w+)", short) == everyday
    assert "`oko --help-all`" in short
    assert not re.search("product|shape|runtime|executor|mechanism", short.replace("--product", ""))
    assert re.findall(r"^  (\w\S*)  ", whole, re.MULTILINE) == [*PLACES]


def test_every_list_of_dated_rows_takes_until():
    lists = (context for context in COMMANDS if context.info_name == "list")
    undated = [c for c in lists if all("--until" not in each.opts for each in c.command.params)]
    assert [context.command_path for context in undated] == ["oko routines list"]


def test_the_shell_completes_every_command(oko):
    script = f"""{oko("completion", "bash").stdout}
        COMP_WORDS=(oko unin); COMP_CWORD=1; _oko_completion {INSTALLED}
        COMP_WORDS=(oko lessons pro); COMP_CWORD=2; _oko_completion {INSTALLED}
        COMP_WORDS=(oko report --format m); COMP_CWORD=3; _oko_completion {INSTALLED}
        echo "${{COMPREPLY[@]}}"
    """
    shell = subprocess.run(
        ["bash", "-c", script], env=oko.variables(), capture_output=True, text=True
    )
    assert shell.stdout.split() == ["uninstall", "propose", "markdown"]


def test_the_help_and_the_completion_load_no_slow_library(oko):
    script = """if True:
        import sys
        from click.shell_completion import BashComplete
        from oko_api.cli.root import oko

        slow = {"dramatiq", "fastapi", "httpx", "psycopg", "pydantic", "redis"}
        for name in sys.argv[1:]:
            oko([name, "--help"], "oko", standalone_mode=False)
            BashComplete(oko, {}, "oko", "_OKO_COMPLETE").get_completions([name], "")
            if loaded := slow & sys.modules.keys():
                sys.exit(f"`oko {name} --help` loads {sorted(loaded)}")
    """
    oko.program = [sys.executable, "-c", script]

    assert re.findall(r"^Usage: oko (\S+)", oko(*PLACES).stdout, re.MULTILINE) == [*PLACES]


@pytest.mark.parametrize("command", ["report", "report --line", "search order", "shapes list"])
def test_a_morning_command_loads_neither_the_fleet_nor_pydantic(oko, command):
    oko.is_warm = False

    printed = oko(*command.split(), PYTHONPROFILEIMPORTTIME=1).stderr

    loaded = set(re.findall(r"\| +([\w.]+)$", printed, re.MULTILINE))
    assert loaded & {"psycopg", "pydantic", "redis", "oko_actors.stages"} == {"psycopg"}


def test_the_reference_is_current():
    assert (PROJECT / "docs" / "reference.md").read_text("utf-8") == reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_the_docs_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], target


def test_the_reference_gives_the_json_of_every_command_that_prints_it():
    paths = [
        context.command_path.removeprefix("oko ")
        for context in COMMANDS
        if any("--json" in option.opts for option in context.command.params)
    ]
    types = result_types(paths)
    assert not set(paths) - types.keys(), "name what these print in `cli/results.py`"
    assert {name.partition(" --")[0] for name in types} == set(paths)
    assert PassRequest not in types.values()
