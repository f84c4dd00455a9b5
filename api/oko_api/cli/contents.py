"""The commands as `oko --help` groups them, each with its place and its line.

They are not imported to be listed, which would be most of a short command's time.
"""

GROUPS = {
    "Start here": {
        "demo": ("run:demo", "See a whole run, on made-up sessions"),
        "run": ("run:run", "Index your transcripts, judge what is new, and report"),
        "serve": ("serve:serve", "Look at every finding beside its words, in a browser"),
        "report": ("summaries:report", "What was asked, finished and left open in a period"),
        "lessons": ("lessons:lessons", "Turn repeated mistakes into rules, and measure them"),
    },
    "Findings": {
        "tasks": ("tasks:tasks", "What you asked for, and whether it was done"),
        "defects": ("defects:defects", "What your agents got wrong"),
        "shapes": ("shapes:shapes", "The mistakes that keep coming back"),
        "oneoff": ("one_offs:oneoff", "What was repaired by hand while its cause remained"),
        "reflection": ("reflection:reflection", "Each message's judgment; observations; signals"),
        "frustration": ("snapshot:frustration", "The messages in which you were frustrated"),
        "stats": ("snapshot:stats", "Totals"),
        "evidence": ("evidence:evidence", "Check every stored quote again"),
        "judgments": ("judgments:judgments", "What the model was sent, and answered"),
    },
    "Your word": {
        "approvals": ("approvals:approvals", "Approve or reject a change to a file or a session"),
        "asks": ("asks:asks", "Questions that agents put to you"),
        "rulings": ("rulings:rulings", "What you have laid down"),
    },
    "Running agents": {
        "brief": ("summaries:brief", "What the next agent should know about this checkout"),
        "sessions": ("catalogue:sessions", "Transcripts, digests, executors and sending"),
        "instructions": ("instructions:instructions", "Whether a send was followed"),
        "scorecard": ("scorecards:scorecard", "The standing of each model and executor"),
        "charges": ("charges:charges", "Compiler errors, traced to a session"),
        "blockers": ("blockers:blockers", "What waits on what"),
    },
    "Sources": {
        "messages": ("catalogue:messages", "What you typed"),
        "products": ("products:products", "Which folder is which product"),
        "lake": ("lake:lake", "The runtimes' folders, and adopting one"),
        "index": ("one_offs:index", "Index, and find one-off repairs"),
    },
    "The model": {
        "model-service": ("model_service:model_service", "Choose the model that judges"),
        "eval": ("evaluation:evaluate", "Score it on labelled cases"),
        "gateway": ("gateway:gateway", "Check its credentials, or send it a prompt"),
        "brama": ("gateway:brama", "Send a prompt, as Brama's callers do"),
    },
    "Running Oko": {
        "doctor": ("status:doctor", "Check the set-up, and say what mends it"),
        "status": ("status:status", "The queues, the coverage and the workers"),
        "metrics": ("status:metrics", "The same, for Prometheus"),
        "workers": ("fleet:workers", "A standing fleet"),
        "routines": ("routines:routines", "Passes on a schedule"),
        "passes": ("fleet:passes", "Requests for work, past and present"),
        "services": ("services:services", "Oko's own Postgres and Valkey"),
        "backup": ("services:backup", "Save the store as one file"),
        "restore": ("services:restore", "Bring such a file back"),
        "completion": ("completion:completion", "Completion for bash, zsh or fish"),
    },
}
PLACES = {name: place for group in GROUPS.values() for name, (place, _) in group.items()}
