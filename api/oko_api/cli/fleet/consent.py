"""What `oko run` asks a person at a terminal before it downloads or spends."""

from dataclasses import replace

import click

from oko.model.declaration import chosen_service
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.judging.coverage import cost_of
from oko_api.cli.output import note
from oko_api.operations.fleet.run import RunReport, run
from oko_api.operations.fleet.starting import PassRequest
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.estimate import estimate
from oko_api.operations.judging.model_service import use_embedded


def offer_embedded_judge(settings: Settings) -> None:
    if chosen_service(settings) is None:
        note("No model service is chosen. Oko can run a small model on this machine instead:")
        note("nothing is sent out, but it is a download of 3 to 4 GB, slow, and often wrong.")
        if click.confirm("Use it?", err=True):
            use_embedded(settings, None, None, note)


def run_if_agreed(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> RunReport:
    service = chosen_service(settings)
    if service is None:
        return run(settings, request, on_progress)
    cost = estimate(settings, request, on_progress)
    tokens = cost.input_tokens + cost.output_tokens
    if request.max_tokens is None and tokens > service.confirm_above_tokens:
        note(f"\nThis asks {service.name} in about {cost_of(cost)}.")
        if not click.confirm("Go on?", err=True):
            raise Refusal("no model was asked; --since, --product or --max-tokens narrows the run")
    report = run(settings, request, on_progress)
    # The estimate did the indexing, so its account of that is the true one.
    return replace(report, intake=cost.intake) if cost.intake and not cost.refusal else report
