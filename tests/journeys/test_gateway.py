"""Reaching a declared service directly, and keeping its key."""

import json

import redis

from support.command import wait_for
from support.model_server import Http
from support.scripted_judge import good_judge
from support.transcripts import Claude

KEY = "sk-live-key/0123456789"


def test_send_and_complete_ask_the_declared_model_unless_another_is_named(oko, server):
    oko.choose(server, "decision-model")

    assert oko("gateway", "send", "--prompt", "Hello").stdout == "You said: Hello\n"
    assert oko.json("brama", "complete", "--model", "other", stdin="Hi")["text"] == "You said: Hi"
    assert [(call.path, call.body["model"]) for call in server.calls] == [
        ("/v1/chat/completions", "decision-model"),
        ("/v1/chat/completions", "other"),
    ]

    server.script = lambda call: Http(403, "Not for you")
    refusal = oko("gateway", "send", "--prompt", "Hello", status=1).stderr

    assert f"{server.origin} answered no route asked: decision-model: HTTP 403: Not for" in refusal


def test_a_probe_gives_its_own_observation_and_not_an_older_one(oko, model):
    first = oko.json("tasks", "judge", "--probe")
    assert first["service"] == f"scripted at {model.origin}"
    assert json.loads((oko.home / "judge-health.json").read_text())["healthy"] is True

    model.script = lambda call: " "
    second = oko.json("tasks", "judge", "--probe", status=1)

    assert "returned no usable probe answer" in second["refusal"]
    assert json.loads((oko.home / "judge-health.json").read_text())["healthy"] is False


def test_a_failed_write_of_one_health_copy_fails_the_probe_and_spares_the_other(oko, model):
    local = oko.home / "judge-health.json"
    local.mkdir()

    refusal = oko("tasks", "judge", "--probe", status=1).stderr

    assert f"the local copy ({local}) could not be written: Is a directory" in refusal
    assert "(oko_judge_health) was written" in refusal
    assert oko.json("tasks", "judge")["healthy"] is True

    local.rmdir()
    oko.sql("ALTER TABLE oko_judge_health ADD CHECK (false) NOT VALID")
    refusal = oko("tasks", "judge", "--probe", status=1).stderr

    assert "(oko_judge_health) could not be written" in refusal
    assert f"({local}) was written" in refusal
    assert json.loads(local.read_text())["healthy"] is True


def test_a_key_that_the_service_echoes_is_kept_nowhere(oko, server):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    oko.choose(server, key=KEY)
    escaped = KEY.replace("/", "\\/")
    echoes = (
        lambda call: Http(401, f'{{"error": "Incorrect key {escaped}"}}'),
        lambda call: f"My key is {KEY}",
        lambda call: good_judge(call) | ({"title": KEY} if call.question == "reflection" else {}),
    )
    seen = []
    for server.script, status in zip(echoes, (1, 1, 0), strict=True):
        seen += [oko("run", status=status)]
    server.script = echoes[0]
    for command in ("gateway check", "gateway send Hello", "tasks judge --probe", "eval"):
        seen += [oko(*command.split(), status=1)]

    tables = oko.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    seen += [oko.sql(f"SELECT * FROM {table}") for (table,) in tables]
    with redis.Redis.from_url(oko.environment["OKO_REDIS_URL"]) as client:
        seen += [client.dump(key) for key in client.scan_iter()]
    files = (f for f in oko.home.rglob("*") if f.is_file() and f.name != "judge-provider.json")
    everything = str([*seen, *(file.read_bytes() for file in files)])
    assert "Incorrect key [key]" in everything
    assert "sk-live-key" not in everything


def test_running_workers_follow_a_changed_declaration(oko, model):
    session = Claude().turn("Sort by date")
    session.write(oko.user_home)
    oko.start_workers()
    oko("run")
    model.calls.clear()

    oko.choose(model, "newer", key="another-key-0123456789")
    session.turn("And by name").write(oko.user_home)
    wait_for(lambda: oko.json("status")["workers"][0]["service"].startswith("newer"))
    oko("run")

    asked = {(call.body["model"], call.headers["authorization"]) for call in model.calls}
    assert asked == {("newer", "Bearer another-key-0123456789")}
    assert not (oko.home / "logs" / "workers.log").exists()
