"""Made-up work that uses nearly every command, and leaves rows in nearly every table."""

import json
import shlex
import shutil
from datetime import UTC, datetime, timedelta

from support.transcripts import LONG_AGO, Claude, Codex, Lake
from support.workshop import FAULT, SHAPE

LEAD = "claude:lead"
_SKIPS, _PUSHES = "Skips the tests", "Pushes without asking"
_CORRECTED = {"one": _SKIPS, "two": _SKIPS, "three": _PUSHES, "four": _PUSHES}


class Story:
    def __init__(self, oko, server, workshop):
        self.oko, self.server, self.workshop, self.shop = oko, server, workshop, workshop.shop
        self.printed = {}

    def tell(self):
        """Returns the JSON documents that each command printed."""
        self.oko.choose(self.server)
        self._history()
        self._ledger()
        self._repairs()
        self._lessons()
        self._supervision()
        self._upkeep()
        return self.printed

    def do(self, command, arguments="", **options):
        document = self.oko.json(*command.split(), *shlex.split(arguments), **options)
        self.printed.setdefault(command, []).append(document)
        return document

    def _history(self):
        home = self.oko.user_home
        self.shop.commit({"a.py": FAULT, "b.py": FAULT, "AGENTS.md": "# Shop\n"})
        # No two share a time or a position, since lists give such ties in any order.
        for number, (name, shape) in enumerate(_CORRECTED.items(), 2):
            session = Claude(name, str(self.shop.path), LONG_AGO + timedelta(days=number))
            session.user(f"Add the export to {name}")
            for step in range(number):
                session.agent(f"Step {step} is done.")
            session.turn(f"That is wrong in {name}, shape: {shape}").write(home)
        orders = Claude("orders", "/srv/store").turn("Hello there").user("Sort by date, żółć")
        orders.call("pytest", "3 passed").turn("Rather newest first!").user("Order 7 is stuck")
        orders.call("psql prod -c 'UPDATE orders SET paid = true'", "UPDATE 1")
        orders.call("git commit -am Mend", "[main 1a2b3c4] Mend").call("pytest", "1 failed", True)
        orders.agent("All done.").write(home)
        blog = Codex("blog", "/srv/blog", LONG_AGO + timedelta(days=1)).turn("Add a feed")
        blog.turn("The date is wrong").turn("It is still wrong").turn("Add a logo").write(home)
        Claude("private", "/srv/diary", LONG_AGO - timedelta(days=1)).turns(1).write(home)
        self.do("run", "--dry-run")
        self.do("run")
        self.do("sessions forget", "private --yes")
        self.do("products map", "/srv/store webshop")
        self.do("products merge", "blog webshop")

    def _ledger(self):
        tasks = {task["request"]: task["id"] for task in self.do("tasks list")}
        stuck = tasks["Order 7 is stuck"]
        self.do("tasks kind", "--session orders --ordinal 1 --kind question")
        self.do("tasks link", f"--session blog --ordinal 2 --task {stuck}")
        self.do("tasks mark", f"{tasks['Add a logo']} not-done --missing 'A dark one'")
        self.do("rulings record", "--subject newest-first --session orders --ordinal 3")
        self.do("rulings record", "--subject oldest-first --said 'Oldest first after all'")
        self.do("rulings record", "--subject verdict:worst:blog#3")
        self.do("rulings supersede", "ruling-1 ruling-2")
        ask = self.do("asks ask", f"--from deployer --subject {stuck} --question Now? --choice yes")
        self.do("asks answer", f"{ask['ask']['id']} --text 'Yes, now'")
        self.do("asks wait", ask["ask"]["id"])
        self.do("asks ask", "--from deployer --subject region --question 'Which region?'")
        self.do("tasks derive", "--all --write")
        self.do("tasks control")

    def _repairs(self):
        fixer = self.workshop.executor("fixer")
        first, second = self._defect(), self._defect()
        self.do("defects note", f"{first} --text 'Seen again'")
        self.do("defects claim", f"{first} --session {fixer}")
        self.do("blockers add", f"{second} --on {first}")
        revision = self.shop.commit({"a.py": "fetch(url)\n"})
        self.do("defects shape-review", f"{first} --revision {revision}")
        self.do("defects repaired", f"{first} --revision {revision} --detail 'Checks it'")
        self.do("defects audit", "--product shop")
        self.shop.git("tag", "v1")
        self.do("defects released", "--product shop --close --tasks")
        self.do("defects dismiss", f"{second} --reason 'As designed'")
        self.do("defects reopen", second)
        observed = "--machine ci --service db --operation backup --cause 'Disk full' --state down"
        self.do("reflection observe", observed)
        self.do("reflection process")
        self.do(
            "reflection signals declare",
            "--name pile --measure class_instances --level 1 --product shop "
            "--shape 'Skips the tests' --title 'It recurs' --impact Rework --mechanism 'A hook'",
        )
        self.do("reflection signals pass")
        self.do("reflection signals remaining")
        task, *_ = self.do("shapes reconcile")["tasks"]
        self.do("tasks journey", f"{task['id']} --evidence 'The hook refused a push'")

    def _lessons(self):
        approved, rejected, *_ = self.do("lessons propose", "--product shop")["lessons"]
        self.do("approvals approve", f"{approved['approval']} --text 'Check before you say so.'")
        self.do("approvals reject", f"{rejected['approval']} --reason 'Too vague'")

    def _supervision(self):
        worker = self.workshop.executor("worker", None, "--supervisor", LEAD)
        sent = f"{worker} --text 'Mend it' --from {LEAD} --defect {self._defect()}"
        self.do("sessions send", sent)
        session = Claude("worker", str(self.shop.path), datetime.now(UTC)).user("Hello, go on")
        session.call("oko sessions inbox worker", self.oko("sessions", "inbox", worker).stdout)
        commit = self.shop.commit({"net.c": "int a;\nint b = c;\n"}).partition("@")[2]
        session.call("git commit -am Change", f"[main {commit[:7]}] Change").agent("Mended.")
        session.write(self.oko.user_home)
        self.do("instructions settle")
        errors = "net.c:2:9: error: 'c' undeclared\n"
        self.do("charges import", f"--repo {self.shop.path} --revision HEAD -", stdin=errors)
        self.do("sessions digest", f"{worker} --since 2025-01-01T00:00:00Z")
        self.do("sessions read", f"{worker} --text 'It began' --place worker-0")
        self.do("sessions send", f"{worker} --text 'Then rest'")
        self.do("sessions inbox", f"{worker} --peek")
        self.do("sessions agents")
        self.do("sessions end", f"{worker} --reason 'It is done'")

    def _upkeep(self):
        late = ("late", "/srv/store", LONG_AGO + timedelta(days=9))
        Claude(*late).turn("Add a footer").write(self.oko.user_home)
        self.do("routines set", "task-control --every 2h")
        self.do("routines pause", "signals")
        # A link that is made or removed has a verdict asked, which a review would else give.
        stuck = self.do("tasks list", "--session orders")[0]["id"]
        link = f"--session blog --ordinal 3 --task {stuck}"
        self.do("tasks link", link)
        self.do("routines run", "task-control")
        Lake(*late).turn("Add a footer").write(self.oko.user_home)
        self.do("index sync")
        shutil.rmtree(self.oko.user_home / ".transcript-lake")
        self.do("tasks judge", "--probe")
        self.do("model-service show")
        self.do("lake sources")
        # Sessions of the last minutes are judged only when they are named.
        for key in {entry["sessionKey"] for entry in self.do("reflection list", "--pending")}:
            self.do("run", f"--session {key}")
        self.do("tasks link", f"{link} --remove")
        assert self.do("run")["complete"]

    def _defect(self):
        described = "--product shop --title 'A call is unchecked' --evidence 'See a.py'"
        return self.do("defects record", f"{described} --shape {json.dumps(SHAPE)}")["id"]
