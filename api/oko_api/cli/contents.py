"""The commands as `oko --help` groups them, each with its place and its line.

They are not imported to be listed, which would be most of a short command's time.
"""

GROUPS = {
    "Start here": {
        "demo": ("fleet.run:demo", "See a whole run, on made-up sessions"),
        "run": ("fleet.run:run", "Index your transcripts, judge what is new, and report"),
        "serve": ("fleet.serve:serve", "Look at every finding beside its words, in a browser"),
        "report": ("reports.report:report", "What was asked, finished and left open in a period"),
        "lessons": (
            "lessons.lessons:lessons",
            "Turn repeated mistakes into rules, and measure them",
        ),
    },
    "Findings": {
        "tasks": ("tasks.tasks:tasks", "What you asked for, and whether it was done"),
        "defects": ("defects.defects:defects", "What your agents got wrong"),
        "shapes": ("defects.shapes:shapes", "The mistakes that keep coming back"),
        "oneoff": ("defects.one_offs:oneoff", "What was repaired by hand while its cause remained"),
        "reflection": (
            "defects.reflection:reflection",
            "Each message's judgment; observations; signals",
        ),
        "frustration": (
            "reports.snapshot:frustration",
            "The messages in which you were frustrated",
        ),
        "stats": ("reports.snapshot:stats", "Totals"),
        "evidence": ("judging.judgments:evidence", "Check every stored quote again"),
        "judgments": ("judging.judgments:judgments", "What the model was sent, and answered"),
    },
    "Your word": {
        "approvals": (
            "lessons.approvals:approvals",
            "Approve or reject a change to a file or a session",
        ),
        "asks": ("tasks.asks:asks", "Questions that agents put to you"),
        "rulings": ("tasks.rulings:rulings", "What you have laid down"),
    },
    "Running agents": {
        "brief": ("reports.report:brief", "What the next agent should know about this checkout"),
        "sessions": ("sessions.catalogue:sessions", "Transcripts, digests, executors and sending"),
        "instructions": ("supervision.instructions:instructions", "Whether a send was followed"),
        "scorecard": (
            "supervision.scorecards:scorecard",
            "The standing of each model and executor",
        ),
        "charges": ("supervision.charges:charges", "Compiler errors, traced to a session"),
        "blockers": ("defects.blockers:blockers", "What waits on what"),
    },
    "Sources": {
        "messages": ("sessions.catalogue:messages", "What you typed"),
        "products": ("sessions.products:products", "Which folder is which product"),
        "lake": ("sessions.lake:lake", "The runtimes' folders, and adopting one"),
        "index": ("defects.one_offs:index", "Index, and find one-off repairs"),
    },
    "The model": {
        "model-service": ("judging.model_service:model_service", "Choose the model that judges"),
        "eval": ("judging.evaluation:evaluate", "Score it on labelled cases"),
        "gateway": ("judging.gateway:gateway", "Check its credentials, or send it a prompt"),
        "brama": ("judging.gateway:brama", "Send a prompt, as Brama's callers do"),
    },
    "Running Oko": {
        "doctor": ("fleet.status:doctor", "Check the set-up, and say what mends it"),
        "status": ("fleet.status:status", "The queues, the coverage and the workers"),
        "metrics": ("fleet.status:metrics", "The same, for Prometheus"),
        "workers": ("fleet.passes:workers", "A standing fleet"),
        "routines": ("fleet.routines:routines", "Passes on a schedule"),
        "passes": ("fleet.passes:passes", "Requests for work, past and present"),
        "services": ("fleet.services:services", "Oko's own Postgres and Valkey"),
        "backup": ("fleet.services:backup", "Save the store as one file"),
        "restore": ("fleet.services:restore", "Bring such a file back"),
        "completion": ("completion:completion", "Completion for bash, zsh or fish"),
    },
}
PLACES = {name: place for group in GROUPS.values() for name, (place, _) in group.items()}
