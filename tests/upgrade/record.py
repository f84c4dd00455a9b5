"""Has a release write the folder that `test_upgrade.py` holds later code to.

In a checkout of that release, with PROJECT the folder of this one:

    make .build/test/ready
    PYTHONPATH=tests:PROJECT/tests .build/test/bin/python PROJECT/tests/upgrade/record.py release-2
"""

import hashlib
import json
import shutil
import sys
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from support.command import PROJECT, Oko, wait_for, workers_of
from support.model_server import ModelServer
from support.transcripts import LONG_AGO, Claude
from support.web import Served
from support.workshop import Workshop
from upgrade.interface import command_lines, key_lines, pages, printed_lines, route_lines
from upgrade.story import Story

# The store keeps both, so they must say nothing of the machine.
FOLDER, HOST = Path("/tmp/oko-release"), "laptop"

_READS = """
    approvals list --all | asks list | blockers list | brief --product shop | charges list
    defects list --all | evidence verify | frustration scan | instructions list | lessons list
    lessons effects | messages list | oneoff list --all | products list | reflection list
    reflection signals list | rulings list | scorecard standing | sessions list | sessions posts
    sessions role list --history | sessions show orders | sessions show blog | shapes list
    stats snapshot | tasks list | passes show pass-1 | judgments show defect-1
"""
_SHOWN = ("approvals list --all", "defects list --all", "lessons list", "shapes list", "tasks list")
# Their values depend on the clock, or on how far the unfinished passes have come.
CHANGING_READS = ("status", "passes list", "routines list", "report --since 2025-01-01")


def record(target):
    with ExitStack() as stack:
        FOLDER.mkdir()
        stack.callback(shutil.rmtree, FOLDER)
        oko = stack.enter_context(closing(Oko(FOLDER, OKO_HOST=HOST, TZ="UTC")))
        oko.is_warm = True
        server = stack.enter_context(closing(ModelServer()))
        with closing(Workshop(oko)) as workshop:
            printed = Story(oko, server, workshop).tell()
        unanswered = _leave_passes_unfinished(oko, server)
        target.mkdir()
        shutil.make_archive(target / "transcripts", "zip", oko.user_home)
        # Neither will be there when the store is opened again.
        for gone in (workshop.shop.path, *oko.user_home.iterdir()):
            shutil.rmtree(gone)
        oko("backup", target / "backup.zip")

        served = Served(oko, "--no-workers")
        changing = (key_lines(oko.json(*read.split()), read) for read in CHANGING_READS)
        lists = {
            "commands": command_lines(),
            "routes": route_lines(served.get("/openapi.json").json()),
            "pages": pages(served),
            "printed-keys": printed_lines(printed),
            "read-keys": (line for lines in changing for line in lines),
            "migrations": migration_lines(),
            "unanswered": unanswered,
        }
        for name, lines in lists.items():
            (target / f"{name}.txt").write_text("\n".join([*sorted(set(lines)), ""]), "utf-8")
        lines = (f"{json.dumps(read)}: {json.dumps(value)}" for read, value in _reads(oko).items())
        (target / "reads.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def migration_lines():
    for file in (PROJECT / "store" / "oko_store" / "migrations").glob("*.sql"):
        yield f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}"


def _leave_passes_unfinished(oko, server):
    """After a routine's tick, one whose workers were killed and one that is queued.

    Returns the messages that they left unread.
    """

    def write(name, day, turns):
        Claude(name, "/srv/store", LONG_AGO + timedelta(day)).turns(turns).write(oko.user_home)

    write("unattended", 10, 1)
    oko.sql("UPDATE routines SET counted_from = '2025-01-01' WHERE name = 'task-control'")
    fleet = oko.start_workers(OKO_JUDGE_CONCURRENCY=1)
    wait_for(lambda: oko.sql("SELECT 1 FROM unattended_spending"))
    wait_for(lambda: not oko.sql("SELECT 1 FROM passes WHERE ended_at IS NULL"))
    oko("run")
    write("cut-off", 11, 3)
    server.hold_after(0)
    oko("run", "--detach")
    wait_for(lambda: server.in_flight)
    for process in (fleet, *workers_of(fleet)):
        process.kill()
    wait_for(lambda: not oko.json("status")["workers"], seconds=120)
    write("queued", 12, 2)
    oko("run", "--no-judge")
    return [*oko.texts("--session", "cut-off"), *oko.texts("--session", "queued")]


def _reads(oko):
    commands = _READS.strip().replace("\n", "|").split("|")
    reads = {command.strip(): oko.json(*command.split()) for command in commands}
    for listing in _SHOWN:
        for item in reads[listing]:
            show = f"{listing.split()[0]} show {item['id']}"
            reads[show] = oko.json(*show.split())
    return reads


if __name__ == "__main__":
    record(Path(__file__).parent / sys.argv[1])
