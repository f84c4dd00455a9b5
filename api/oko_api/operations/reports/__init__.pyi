from . import brief, glance, notifications, report, snapshot
