"""The model service."""

from typing import Annotated, Literal

from pydantic import Field

from oko.model.gateway import GatewayReport
from oko.model.services import LEAST_CONTEXT_TOKENS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.http.registry import operation
from oko_api.http.requests import Given, Id, Name, Nothing, Words
from oko_api.operations.fleet import status
from oko_api.operations.fleet.status import JudgeStatus
from oko_api.operations.judging import gateway, model_service
from oko_api.operations.judging.gateway import Completion, Probe
from oko_api.operations.judging.model_service import Choice, DeclaredChoice


class ShowProvider(Given):
    action: Literal["show"]


class SetProvider(Given):
    action: Literal["set"]
    origin: Id
    model: Name
    key: Words = Field(repr=False, json_schema_extra={"writeOnly": True})
    context_tokens: Annotated[int, Field(ge=LEAST_CONTEXT_TOKENS, le=10**9)] | None = None


class UnsetProvider(Given):
    action: Literal["unset"]


ProviderAction = Annotated[
    ShowProvider | SetProvider | UnsetProvider, Field(discriminator="action")
]


class Prompt(Given):
    prompt: Words
    system: Words | None = None
    model: Name | None = None


@operation("tasks.judge_provider")
def judge_provider(settings: Settings, given: ProviderAction) -> DeclaredChoice | Choice:
    """Show, set or unset the model service. It calls no model, and needs no database."""
    if isinstance(given, SetProvider):
        return model_service.set_service(
            settings, given.origin, given.model, given.key, given.context_tokens
        )
    if isinstance(given, UnsetProvider):
        return model_service.clear_service(settings)
    return model_service.show_service(settings)


@operation("tasks.judge")
def judge(settings: Settings, given: Nothing) -> JudgeStatus:
    """The judge's health as it was last observed. It calls no model."""
    return status.judge_status(settings)


@operation("tasks.judge_probe")
def probe(settings: Settings, given: Nothing) -> Probe:
    """Ask the chosen model, and record whether it answered."""
    observed = gateway.probe(settings)
    if causes := [*filter(None, (observed.refusal, observed.unrecorded))]:
        raise Refusal("; ".join(causes))
    return observed


@operation("gateway.check")
def check(settings: Settings, given: Nothing) -> GatewayReport:
    """Check the service's credentials and readiness. It calls no model."""
    return gateway.check(settings, None)


@operation("gateway.send")
def send(settings: Settings, given: Prompt) -> Completion:
    """Send the chosen service one prompt."""
    return gateway.complete(settings, given.prompt, given.system or "", None, given.model)
