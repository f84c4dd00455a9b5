from . import approvals, drafting, lessons, preferences
