"""The embedded judge's life: declared, started by a call, replaced if it dies, and ended."""

import json
import shlex
import sys

import psutil
import pytest

from support.command import PROJECT, has_ended, wait_for
from support.model_server import Http
from support.transcripts import Claude

pytestmark = pytest.mark.processes


@pytest.fixture
def model_file(oko, tmp_path):
    program = tmp_path / "bin" / "llama-server"
    program.parent.mkdir()
    python = shlex.join(["env", f"PYTHONPATH={PROJECT / 'tests'}", sys.executable])
    program.write_text(f'#!/bin/sh\nexec {python} -m support.llama_server "$@"\n')
    program.chmod(0o700)
    oko.environment["OKO_SERVICES_BIN"] = program.parent
    (tmp_path / "tiny model.gguf").write_bytes(b"GGUF")
    return tmp_path / "tiny model.gguf"


def running_server(oko):
    keeper = json.loads((oko.home / "services" / "judge" / "server.json").read_text())["pid"]
    [server] = psutil.Process(keeper).children()
    return server


@pytest.mark.slow
def test_it_serves_for_as_long_as_it_is_needed(oko, model_file):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    assert oko.json("model-service", "local", "--model", model_file)["provider"] == "embedded"
    first = running_server(oko)
    first.kill()
    wait_for(lambda: has_ended(first))

    printed = oko("run").stdout

    second = running_server(oko)
    assert "judged by tiny model" in printed
    assert "A small local model judged here" in printed
    wait_for(lambda: has_ended(second))
    assert not (oko.home / "services" / "judge" / "server.json").exists()


def test_a_model_that_cannot_serve_is_not_declared(oko, model_file, tmp_path):
    def refusal(model):
        return oko("model-service", "local", "--model", model, status=1).stderr

    (tmp_path / "notes.txt").write_text("Not a model")

    assert "is not a GGUF model" in refusal("notes.txt")
    assert "is neither a file nor a name on the hub" in refusal("missing.gguf")
    assert "unknown architecture" in refusal(model_file.rename(tmp_path / "broken.gguf"))
    assert oko.json("model-service", "show")["provider"] == "brama"


def test_when_the_hub_withholds_the_default_it_says_so_and_takes_the_fallback(
    oko, server, model_file, tmp_path
):
    fallback = tmp_path / "cache/models/HuggingFaceTB/SmolLM2-1.7B-Instruct/model.gguf"
    fallback.parent.mkdir(parents=True)
    model_file.rename(fallback)
    server.script = lambda call: Http(403)

    chosen = oko(
        "model-service", "local", HF_ENDPOINT=server.origin, OKO_CACHE_DIR=tmp_path / "cache"
    )

    assert "Qwen3-4B" in server.calls[0].path
    assert "cannot be had from the hub" in chosen.stderr
    assert json.loads(chosen.stdout)["model"] == "SmolLM2-1.7B-Instruct"
