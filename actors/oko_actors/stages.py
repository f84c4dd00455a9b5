"""The stages of each kind of pass, whether a command starts it or a routine."""

from oko.one_offs import ONE_OFF
from oko_store.fleet.planning import (
    DERIVE,
    DISPATCH,
    INTAKE,
    PRESENCE,
    PRUNE,
    RECONCILE,
    SETTLEMENT,
    SIGNALS,
    SURVEY,
)
from oko_store.tasks.control import CONTROL

REFLECTING = ["reflection", "observation", "instruction", SETTLEMENT]
# A verdict is shown the one-off repairs that followed its task, so those come first.
VERIFYING = [SURVEY, ONE_OFF, DERIVE, "verdict"]
RECONCILING = ["shape", PRESENCE, RECONCILE]
JUDGING = ["reading", *REFLECTING, *VERIFYING, *RECONCILING]

STAGES = {
    "run": [INTAKE, *JUDGING],
    "reflection scan": [INTAKE],
    "reflection process": REFLECTING,
    "reflection run": [INTAKE, *REFLECTING],
    "tasks read": ["reading"],
    "tasks verify": [INTAKE, *VERIFYING],
    CONTROL: [INTAKE, "reading", *VERIFYING],
    "index sync": [INTAKE, SURVEY, ONE_OFF],
    "instructions settle": [INTAKE, "instruction", SETTLEMENT],
    "shapes reconcile": [SETTLEMENT, *RECONCILING],
    "reflection signals pass": [PRESENCE, SIGNALS],
    "lessons propose": ["lesson", SETTLEMENT],
    "routines run dispatch": [DISPATCH],
    "routines run prune": [PRUNE],
}
"""By command."""

ROUTINES = {
    "transcript-reflection": "reflection run",
    "task-control": CONTROL,
    "index-sync": "index sync",
    "instruction-settlement": "instructions settle",
    "shape-reconciliation": "shapes reconcile",
    "signals": "reflection signals pass",
    "dispatch": "routines run dispatch",
    "prune": "routines run prune",
}
"""The command whose pass each one starts."""
