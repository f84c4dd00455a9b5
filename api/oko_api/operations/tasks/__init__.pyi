from . import asks, audit, derivation, ownership, readings, rulings, tasks, verdicts
