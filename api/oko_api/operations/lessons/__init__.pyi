from . import approvals, backtests, drafting, lessons, preferences
