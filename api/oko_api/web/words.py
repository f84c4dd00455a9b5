"""What pages call the states, stages and routines that the store names otherwise."""

import re

from oko_actors.stages import STAGES
from oko_api import wording

_STATES = {
    "aligned": "no complaint",
    "divergence": "off course",
    "single": "seen once",
    "shaped": "grouped",
    "carried": "belongs to it",
}
_ROUTINES = {
    "index-sync": "Indexing",
    "task-control": "Finding and verifying tasks",
    "transcript-reflection": "Finding defects",
    "shape-reconciliation": "Tracking repeated mistakes",
    "instruction-settlement": "Checking instructions",
}
_JUDGED_AS = re.compile(r"\w+: (\w+)")


def state(name: str) -> str:
    return _STATES.get(name) or wording.state_words(name).replace("_", " ")


def work(name: str) -> str:
    """Returns what a stage or a routine does."""
    if stage := STAGES.get(name):
        return stage.title
    return _ROUTINES.get(name, name.capitalize())


def judged_as(title: str) -> str:
    """Words a message's title, which is each question's name with its answer."""
    answers = dict.fromkeys(map(state, _JUDGED_AS.findall(title)))
    return f"Judged as: {', '.join(answers)}" if answers else title
