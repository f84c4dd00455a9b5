from . import adding, approvals, backtests, drafting, effects, in_force, lessons, preferences
