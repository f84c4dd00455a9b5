"""The policy on one-off repairs, and whether the operator's gate enforces it."""

from dataclasses import dataclass

from oko.gate import HARMLESS, GateAnswer, check_examples, refusal_of_harmless
from oko.one_offs import ONE_OFF, Category, Policy
from oko.refusals import Refusal
from oko.settings import Settings


@dataclass(frozen=True)
class GateCheck:
    gate: str
    examples: list[GateAnswer]
    refusal: str | None


def categories(settings: Settings) -> list[Category]:
    return [*Policy.load(settings.home).categories.values()]


def check_gate(settings: Settings, gate: str | None) -> GateCheck:
    policy = Policy.load(settings.home)
    if not (gate := gate or policy.gate):
        path = settings.home / "definitions" / f"{ONE_OFF}.toml"
        raise Refusal(f'no gate is declared; give --gate, or set gate = "COMMAND" in {path}')
    answers = check_examples(policy, gate)
    refusal = None
    if failed := [answer for answer in answers if answer.outcome == "failed"]:
        refusal = f"the gate gave no decision: {failed[0].detail}"
    elif passed := sum(answer.outcome != "refused" for answer in answers):
        refusal = f"the gate did not refuse {passed} of {len(answers)} examples"
    elif reason := refusal_of_harmless(gate):
        refusal = f"the gate refuses even `{HARMLESS}`, so check its command: {reason}"
    return GateCheck(gate, answers, refusal)
