"""`oko model-service`, which needs no database."""

import json
import stat

import pytest

from support.command import Oko

KEY = "sk-very-secret-0123456789"
BRAMA = {"provider": "brama", "model": "decision-model"}


@pytest.fixture
def oko(tmp_path, pytestconfig):
    command = Oko(tmp_path)
    command.is_warm = not pytestconfig.getoption("cold")
    yield command
    assert not (command.home / "services").exists()


def declare(oko, origin="https://models.example", model="large", key=KEY, **options):
    return oko("model-service", "set", "--origin", origin, "--model", model, stdin=key, **options)


def test_set_show_and_clear(oko):
    path = oko.home / "judge-provider.json"
    assert oko.json("model-service", "show") == BRAMA

    printed = declare(oko, key=f"{KEY}\n").stdout

    assert json.loads(printed) == {
        "provider": "openai-compatible",
        "model": "large",
        "origin": "https://models.example",
        "declaredIn": str(path),
        "contextTokens": None,
    }
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text())["key"] == KEY
    plain = oko("model-service", "show", "--plain").stdout
    assert "model: large\n" in plain
    assert KEY not in plain
    assert oko.json("model-service", "clear") == BRAMA
    refusal = oko("model-service", "clear", status=1).stderr
    assert f"no model service is declared in {path}; Oko already asks Brama" in refusal


def test_the_declaration_can_live_elsewhere(oko, tmp_path):
    declare(oko, OKO_JUDGE_PROVIDER_PATH=tmp_path / "elsewhere.json")

    assert (tmp_path / "elsewhere.json").exists()
    assert oko.json("model-service", "show") == BRAMA


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"origin": "http://models.example"}, "HTTPS, or HTTP on loopback"),
        ({"origin": "http://127.0.0.1.models.example"}, "HTTPS, or HTTP on loopback"),
        ({"origin": "https://me:hunter2@models.example"}, "no user, query or fragment"),
        ({"origin": "https://models.example?key=hunter2"}, "no user, query or fragment"),
        ({"origin": "https://models.example#top"}, "no user, query or fragment"),
        ({"origin": "models.example"}, "such as https://"),
        ({"model": " "}, "--model is empty"),
        ({"key": "\n"}, "standard input is empty"),
        ({"key": "two\nlines"}, "one word"),
    ],
)
def test_a_bad_declaration_is_refused_and_the_old_one_stands(oko, given, cause):
    declare(oko, origin="http://localhost:8080", model="old")

    refusal = declare(oko, **given, status=1).stderr

    assert cause in refusal
    assert "hunter2" not in refusal
    assert oko.json("model-service", "show")["model"] == "old"


@pytest.mark.parametrize("missing", ["origin", "model", "key"])
def test_an_incomplete_file_is_named_with_the_way_out(oko, missing):
    declare(oko)
    path = oko.home / "judge-provider.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {missing: ""}))

    refusal = oko("model-service", "show", status=1).stderr

    for part in (f"{path} has no {missing}", "model-service set", "model-service clear"):
        assert part in refusal
    assert oko.json("model-service", "clear") == BRAMA
