from . import adding, approvals, drafting, effects, in_force, lessons, preferences
