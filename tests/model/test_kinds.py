"""Every kind of model service is used through one interface."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from oko.labels import SMALL_LOCAL_ORIGINS
from oko.model import declaration
from oko.model.brama import Brama
from oko.model.compatible import Compatible
from oko.model.embedded.service import Embedded
from oko.model.exchange import Reply
from oko.model.gateway import GatewayReport
from oko.model.services import DeclaredService
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.judging import gateway, model_service

COMPATIBLE = Compatible("https://models.example", "large", "a-key", context_tokens=4096)
EMBEDDED = Embedded("embedded", "tiny", Path("/models/tiny.gguf"), "hub/tiny")
BRAMA = Brama("https://brama.example", "best", "a-token")


@pytest.fixture
def settings(tmp_path):
    return Settings.read({"HOME": str(tmp_path), "OKO_HOME": str(tmp_path / "oko")})


@pytest.mark.parametrize(
    ("service", "name", "route", "is_small_local"),
    [
        (COMPATIBLE, "large at https://models.example", "aab50660819b", False),
        (EMBEDDED, "tiny, embedded", "46bf787c7775", True),
        (BRAMA, "Brama's decision-model and best at https://brama.example", "e5d6ef926d2a", False),
    ],
)
def test_names_and_routes_are_those_that_stores_hold(service, name, route, is_small_local):
    assert (service.name, service.route) == (name, route)
    assert service.is_small_local == is_small_local
    assert (service.origin in SMALL_LOCAL_ORIGINS) == is_small_local


@pytest.mark.parametrize("service", [COMPATIBLE, EMBEDDED])
def test_a_declaration_is_read_back_as_written(settings, service):
    declaration.write_declaration(settings.provider_path, service)

    assert declaration.chosen_service(settings) == service


def test_a_declaration_that_names_no_provider_is_a_compatible_service(tmp_path):
    fields = {"origin": COMPATIBLE.origin, "model": "large", "key": "a-key", "contextTokens": 4096}
    (tmp_path / "provider.json").write_text(json.dumps(fields))

    assert declaration.read_declaration(tmp_path / "provider.json") == COMPATIBLE


def test_only_the_embedded_judge_refuses_another_model():
    assert COMPATIBLE.with_model("other").model == BRAMA.with_model("other").model == "other"
    with pytest.raises(Refusal, match="has only tiny"):
        EMBEDDED.with_model("other")


@dataclass(frozen=True)
class Program(DeclaredService):
    script: str

    provider = "program"
    required_fields = ("model", "script")

    @classmethod
    def from_declaration(cls, fields, context_tokens):
        return cls(cls.provider, fields["model"], fields["script"], context_tokens=context_tokens)

    def declaration(self):
        return {"script": self.script}

    def client(self, settings):
        return self

    def check(self, settings):
        return GatewayReport(None, {"bearer": "none is needed"}, bearer_accepted=True)

    def ask(self, request):
        command = [sys.executable, "-c", self.script]
        return Reply(subprocess.check_output(command, input=request.material, text=True), "loud")


def test_a_new_kind_takes_its_class_and_one_entry(settings, monkeypatch):
    monkeypatch.setitem(declaration.KINDS, Program.provider, Program)
    service = Program("program", "loud", "print(input().upper(), end='')")
    declaration.write_declaration(settings.provider_path, service)

    shown = model_service.show_service(settings)

    assert (shown.provider, shown.model, shown.origin) == ("program", "loud", None)
    assert gateway.check(settings, None).bearer_accepted
    assert gateway.complete(settings, "hello", "", None, None).text == "HELLO"
