from . import brief, report, snapshot
