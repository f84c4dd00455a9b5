"""Keeping to a checkout or a period, the status line, and notifications."""

import json
import socket
import sys

import pytest

from oko.notifier import Notification, notify
from oko.refusals import Refusal
from support.command import wait_for
from support.corrections import corrected

HOSTILE = "-u $(touch pwned) `touch pwned` <b>\\n '; touch pwned"


def ask(oko, question):
    return oko.json("asks", "ask", "--from", "a", "--subject", "s", "--question", question)


def test_here_keeps_to_the_checkout_and_hints_keep_it_too(oko, model, workshop):
    corrected(oko, workshop.shop.path, "one")
    corrected(oko, "/work/blog", "two")
    oko("run")
    assert oko("report", "--line", "--here").stdout == ""
    assert "no session from" in oko("tasks", "list", "--here", status=1).stderr
    oko.folder = workshop.shop.path

    assert [own["product"] for own in oko.json("report", "--here")["needs"]] == ["shop"]
    assert {task["product"] for task in oko.json("tasks", "list", "--here")} == {"shop"}
    assert oko("report", "--line", "--here").stdout == "Oko: 1 unfinished task, 1 fault\n"
    listed = oko("tasks", "list", "--open", "--here", "--until", "1m").stdout
    assert "`oko tasks list --basis unproven --here --until 1m`" in listed
    assert "not both" in oko("report", "--here", "--product", "blog", status=2).stderr
    assert "later than" in oko("report", "--since", "1d", "--until", "2d", status=2).stderr


@pytest.mark.slow
def test_until_narrows_each_list(oko, model, workshop):
    for name in ("one", "two"):
        corrected(oko, workshop.shop.path, name)
    oko("run")
    oko("lessons", "propose")
    ask(oko, "Red?")
    oko("sessions", "role", "adopt", "one")
    signal = "--name pile --measure class_instances --level 9 --product shop --shape shape-1"
    described = "--title Piles --impact Rework --mechanism Hook"
    oko("reflection", "signals", "declare", *signal.split(), *described.split())

    for name in ("products", "reflection signals", "sessions role"):
        listing = (*name.split(), "list")
        period = ("--since", "2001-01-01", "--until", "2999-01-01")
        assert oko.json(*listing, *period) == oko.json(*listing) != []
        assert oko.json(*listing, "--until", "2001-01-01") == []
    assert oko.json("products", "list", "--since", "2999-01-01") == []
    assert oko.json("reflection", "signals", "list", "--since", "2999-01-01") == []
    ended = oko.json("sessions", "role", "release", "one")
    assert oko.json("sessions", "role", "list", "--since", "1d") == [ended]
    assert oko.json("sessions", "role", "list", "--since", "2999-01-01") == []
    for name in (
        "tasks",
        "defects",
        "shapes",
        "messages",
        "sessions",
        "lessons",
        "approvals",
        "asks",
        "passes",
    ):
        assert oko.json(name, "list", "--until", "2999-01-01") == oko.json(name, "list") != []
        assert oko.json(name, "list", "--until", "2001-01-01") == []


def test_the_status_line_starts_nothing(standalone):
    oko = standalone()
    assert oko("report", "--line").stdout == ""
    (oko.home / "services").mkdir(parents=True)

    assert oko("report", "--line").stdout == "Oko: not running\n"
    assert [*(oko.home / "services").iterdir()] == []


@pytest.mark.slow
def test_the_status_line_does_not_wait_for_a_silent_store(oko):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/oko"
        said = oko("report", "--line", timeout=9, OKO_DATABASE_URL=url).stdout
    assert said == "Oko: no answer\n"


@pytest.mark.skipif(sys.platform != "linux", reason="notify-send is Linux's")
def test_text_reaches_the_desktop_and_a_command_only_as_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said, environment = Notification("Oko", HOSTILE), {"PATH": str(tmp_path)}
    with pytest.raises(Refusal, match="notify-send is not installed"):
        notify(said, None, environment)
    (tmp_path / "notify-send").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > shown\n')
    (tmp_path / "notify-send").chmod(0o700)

    notify(said, None, environment)
    notify(said, 'printf %s "$OKO_NOTIFY_TEXT" > given', environment)

    body = "-u $(touch pwned) `touch pwned` &lt;b&gt;\\\\n '; touch pwned"
    assert (tmp_path / "shown").read_text().splitlines() == ["--app-name=Oko", "--", "Oko", body]
    assert (tmp_path / "given").read_text() == HOSTILE


def told_in(news):
    return [
        [each["title"] for each in json.loads(line)["needs"]]
        for line in news.read_text().splitlines()
    ]


@pytest.mark.slow
@pytest.mark.processes
def test_routines_tell_of_each_new_need_once_and_try_again_after_a_failure(oko):
    news, broken = oko.folder / "news", oko.folder / "broken"
    ask(oko, "Old?")
    assert "status 3" in oko("routines", "notify", "--command", "exit 3", status=1).stderr
    assert oko.json("routines", "notify")["by"] is None
    turned_on = oko("routines", "notify", "--command", f"test ! -e {broken} && /bin/cat >> {news}")
    assert "No worker is running" in turned_on.stdout
    broken.touch()
    ask(oko, HOSTILE)
    oko("routines", "set", "prune", "--every", "1s")
    oko.start_workers()
    wait_for(lambda: oko.json("routines", "notify")["failure"])
    assert "No worker" not in oko("routines", "notify").stdout
    broken.unlink()
    wait_for(lambda: len(told_in(news)) == 2)
    ask(oko, "Later?")
    wait_for(lambda: ["Later?"] in told_in(news))

    assert told_in(news) == [[], [HOSTILE], ["Later?"]]
    assert oko.json("routines", "notify", "--off")["by"] is None


@pytest.mark.slow
def test_an_ended_session_is_told_of_once_it_is_judged(oko, model):
    news = oko.folder / "news"
    oko("routines", "notify", "--command", f"/bin/cat >> {news}")
    corrected(oko, "/work/shop", "one")
    event = {"hook_event_name": "SessionEnd", "session_id": "one", "cwd": "/work/shop"}

    oko("hook", "--runtime", "claude", stdin=json.dumps(event))

    wait_for(lambda: len(told_in(news)) == 2)
    told = json.loads(news.read_text().splitlines()[1])["needs"]
    assert [(each["kind"], each["product"]) for each in told] == [
        ("owed", "shop"),
        ("fault", "shop"),
    ]


@pytest.mark.slow
@pytest.mark.processes
@pytest.mark.parametrize("excluded", ["/work/shop", "shop"])
def test_a_proposal_from_excluded_sessions_is_not_told_of(oko, model, excluded):
    news = oko.folder / "news"
    oko("routines", "notify", "--command", f"/bin/cat >> {news}")
    for name in ("one", "two"):
        corrected(oko, "/work/shop", name)
    oko("run")
    assert oko.json("lessons", "propose")["lessons"]
    oko("products", "exclude", excluded)
    ask(oko, "Last?")

    oko("routines", "set", "prune", "--every", "1s")
    oko.start_workers()

    assert wait_for(lambda: told_in(news)[1:]) == [["Last?"]]
