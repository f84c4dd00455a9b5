from . import asks, audit, derivation, ownership, readings, resuming, rulings, tasks, verdicts
