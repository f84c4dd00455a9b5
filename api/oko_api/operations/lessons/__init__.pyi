from . import approvals, drafting, lessons
