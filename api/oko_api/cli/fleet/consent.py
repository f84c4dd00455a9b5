"""What a person is told and asked before a pass spends."""

import click

from oko.model.services import Service
from oko.refusals import Refusal
from oko_api.cli.judging.coverage import cost_of
from oko_api.cli.output import note
from oko_api.operations.fleet.starting import PassRequest
from oko_api.operations.judging.estimate import Estimate


def tell_cost(
    service: Service, request: PassRequest, cost: Estimate, *, asks: bool, always: bool
) -> None:
    """Prints the cost of a rejudging, a large pass, or `always`. If it `asks`, a no refuses it."""
    is_large = cost.input_tokens + cost.output_tokens > service.confirm_above_tokens
    is_limited = request.max_tokens is not None or request.max_cost is not None
    if request.rejudge or (cost.calls and (always or is_large) and not is_limited):
        note(f"This asks {service.name} in about {cost_of(cost)}.")
        if asks and not click.confirm("Go on?", err=True):
            raise Refusal("no model was asked; --since, --product or --max-tokens narrows the run")
