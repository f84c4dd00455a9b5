"""The commands as `oko --help-all` groups them, each with where it is defined and its line of help.

Listing them imports none, which keeps the help quick.
"""

GROUPS = {
    "Start here": {
        "demo": ("fleet.demo:demo", "See a whole run, on made-up sessions"),
        "setup": ("fleet.setup:setup", "Choose a judge, and judge your newest sessions"),
        "run": ("fleet.run:run", "Judge what your agents did since the last run"),
        "serve": ("fleet.serve:serve", "Browse each finding beside its transcript"),
        "report": ("reports.report:report", "See what needs you, or write your update"),
        "lessons": ("lessons.lessons:lessons", "Turn repeated mistakes into rules for your agents"),
    },
    "Findings": {
        "search": ("sessions.search:search", "Find words in conversations and findings"),
        "triage": ("judging.triage:triage", "Keep or dismiss each new finding, with one key"),
        "resume": ("tasks.resuming:resume", "Get an agent back on a task"),
        "tasks": ("tasks.tasks:tasks", "What you asked for, and whether it was done"),
        "defects": ("defects.defects:defects", "What your agents got wrong"),
        "shapes": ("defects.shapes:shapes", "The mistakes that keep coming back"),
        "preferences": ("lessons.preferences:preferences", "What you said should always hold"),
        "oneoff": ("defects.one_offs:oneoff", "Manual fixes that left the cause in place"),
        "reflection": ("defects.reflection:reflection", "Your corrections, failures and signals"),
        "frustration": ("reports.snapshot:frustration", "Messages that show frustration"),
        "stats": ("reports.snapshot:stats", "Totals of messages, tasks and defects"),
        "evidence": ("judging.judgments:evidence", "Check every stored quote again"),
        "judgments": ("judging.judgments:judgments", "What the model was sent, and answered"),
    },
    "Your decisions": {
        "approvals": ("lessons.approvals:approvals", "Approve or reject a proposed change"),
        "asks": ("tasks.asks:asks", "Questions that agents put to you"),
        "rulings": ("tasks.rulings:rulings", "The decisions that you have recorded"),
    },
    "Running agents": {
        "connect": ("fleet.connect:connect", "Put the brief, guards and tools in your agent"),
        "brief": ("reports.report:brief", "What the next agent should know"),
        "hook": ("lessons.hook:hook", "What an agent's hooks run: the brief and guards"),
        "mcp": ("supervision.mcp:mcp", "Oko's tools, for an agent to call"),
        "sessions": ("sessions.catalogue:sessions", "Transcripts, digests, roles and sending"),
        "instructions": ("supervision.instructions:instructions", "Whether agents followed them"),
        "scorecard": ("supervision.scorecards:scorecard", "Which agent and model do best"),
        "charges": ("supervision.charges:charges", "Compiler errors, traced to a session"),
        "blockers": ("defects.blockers:blockers", "Which work is blocked, and by what"),
    },
    "Sources": {
        "messages": ("sessions.catalogue:messages", "What you typed"),
        "products": (
            "sessions.products:products",
            "Your repositories, and the folders to keep out",
        ),
        "lake": ("sessions.lake:lake", "Where transcripts are read from"),
        "index": ("defects.one_offs:index", "Index, and find one-off repairs"),
    },
    "The model": {
        "model-service": ("judging.model_service:model_service", "Choose the model that judges"),
        "eval": ("judging.evaluation:evaluate", "Score the model on labelled cases"),
        "gateway": ("judging.gateway:gateway", "Check its credentials, or send a prompt"),
        "brama": ("judging.gateway:brama", "Another name for sending a prompt"),
    },
    "Running Oko": {
        "doctor": ("fleet.status:doctor", "Check the set-up, and say how to fix it"),
        "status": ("fleet.status:status", "The queues, the coverage and the workers"),
        "metrics": ("fleet.status:metrics", "The status, for Prometheus"),
        "workers": ("fleet.passes:workers", "Run workers until stopped"),
        "routines": ("fleet.routines:routines", "Passes on a schedule"),
        "passes": ("fleet.passes:passes", "Requests for work, past and present"),
        "services": ("fleet.services:services", "Oko's own Postgres and Valkey"),
        "backup": ("fleet.services:backup", "Save the store as one file"),
        "restore": ("fleet.services:restore", "Restore the store from a backup"),
        "uninstall": ("fleet.uninstall:uninstall", "Remove everything that Oko installed"),
        "completion": ("completion:completion", "Completion for bash, zsh or fish"),
    },
}

EVERYDAY = {
    "To start": ("demo", "setup"),
    "Every day": ("run", "report", "tasks", "resume", "triage", "search", "serve", "lessons"),
    "If something is wrong": ("doctor",),
}
"""What `oko --help` shows."""

LINES = {name: line for group in GROUPS.values() for name, (_, line) in group.items()}
PLACES = {name: place for group in GROUPS.values() for name, (place, _) in group.items()}
