"""Scripting the review, and reading back what it stored."""

from datetime import timedelta

from support.scripted_judge import good_judge
from support.transcripts import LONG_AGO, Claude

FILLS_A_WINDOW = "So it goes. " * 350
"""An answer of which a short window holds one."""


def shorten_windows(oko):
    path = oko.home / "definitions" / "review.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("budget_tokens = 3600\n")


def on_day(day, name=None):
    return Claude(name or f"day-{day}", start=LONG_AGO + timedelta(days=day))


def answering(**scripts):
    """A good judge, but for these questions."""
    return lambda call: scripts.get(call.question, good_judge)(call)


def shown(call, opening):
    """The last citable event that begins with these words, or None."""
    citable = (event for event in reversed(call.events) if "ref" in event)
    return next((event for event in citable if event["text"].startswith(opening)), None)


def quoting(event, words):
    """The event, as if it held only these words."""
    return event | {"text": words}


def calls_of(model, question):
    return [call for call in model.calls if call.question == question]


def run(oko, model, *flags, **options):
    """Runs, and leaves only this run's calls in `model.calls`."""
    model.calls.clear()
    return oko.json("run", *flags, **options)


def rejudge(oko, model, *flags):
    """Asks everything again, of a model that has not been asked yet."""
    oko.choose(model, f"model-{oko.sql('SELECT count(*) FROM passes')[0][0]}")
    return run(oko, model, "--rejudge", *flags)


def tasks(oko, *flags):
    """By title, or else by the request's words."""
    listed = oko.json("tasks", "list", *flags)
    return {t["request"] if t["partOf"] else t["title"] or t["request"]: t for t in listed}


def states(oko, *flags):
    return {name: task["state"] for name, task in tasks(oko, *flags).items()}


def everything_stored(oko):
    with oko.database() as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return str([connection.execute(f"TABLE {name}").fetchall() for [name] in tables.fetchall()])
