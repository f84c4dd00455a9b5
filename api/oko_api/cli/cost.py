"""Calls and tokens as a person reads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from oko.text import counted
from oko_api.cli.output import say

if TYPE_CHECKING:
    from oko_api.operations.estimate import Estimate
    from oko_store.calls import Usage


def print_usage(usage: Mapping[str, Usage]) -> None:
    for question, used in usage.items():
        say(f"  {question}: {cost_of(used)}", dim=True)


def print_estimate(estimate: Estimate) -> None:
    say(f"This would take about {cost_of(estimate)}.", bold=True)
    print_usage(estimate.questions)
    say("No model was asked. An answer that is refused is asked for again, which costs more.")


def cost_of(used: Usage | Estimate) -> str:
    calls = counted(used.calls, "call")
    return f"{calls}, {used.input_tokens:,} tokens in and {used.output_tokens:,} out"
