"""The order that each kind of pass runs its stages in. Reading it loads no stage."""

# Beside each question is how coverage counts its judged subjects, as in "3 tasks verified".
_READING = {"reading": ("", "read"), "derive": None}
# The review is shown the defects of reflection, which is asked only about what was read as a
# complaint.
_REFLECTING = {
    "reflection": ("", "checked for defects"),
    "observation": ("observation", "assessed"),
    "instruction": ("sent turn", "judged"),
    "settlement": None,
    "review": ("window", "of sessions reviewed"),
}
_VERIFYING = {"verdict": ("task", "verified"), "followup": ("session", "followed up")}
_REPAIRS = {"survey": None, "oneoff": ("window", "of calls judged")}
_RECONCILING = {"shape": ("defect", "grouped by mistake"), "presence": None, "reconcile": None}
_JUDGING = _READING | _REFLECTING | _VERIFYING | _REPAIRS | _RECONCILING

JUDGING = [*_JUDGING]
COUNTED_AS = {name: words for name, words in _JUDGING.items() if words}

PIPELINES = {
    "run": ["intake", *JUDGING],
    "reflection scan": ["intake"],
    "reflection process": [*_READING, *_REFLECTING],
    "reflection run": ["intake", *_READING, *_REFLECTING],
    "tasks read": ["reading"],
    "tasks verify": ["intake", "derive", "settlement", "review", *_VERIFYING, *_REPAIRS],
    "tasks control": ["intake", *_READING, "settlement", "review", *_VERIFYING, *_REPAIRS],
    "index sync": ["intake", *_REPAIRS],
    "instructions settle": ["intake", "instruction", "settlement"],
    "shapes reconcile": ["settlement", *_RECONCILING],
    "reflection signals pass": ["presence", "signals"],
    "lessons propose": ["lesson", "settlement"],
    "routines run dispatch": ["dispatch"],
    "routines run prune": ["prune"],
}
"""Each command's stages."""

ROUTINES = {
    "transcript-reflection": "reflection run",
    "task-control": "tasks control",
    "index-sync": "index sync",
    "instruction-settlement": "instructions settle",
    "shape-reconciliation": "shapes reconcile",
    "signals": "reflection signals pass",
    "dispatch": "routines run dispatch",
    "prune": "routines run prune",
}
"""The command whose pass each one starts."""
