"""Real git checkouts, real processes that stand in for agents, and defects to work on."""

import os
import subprocess

SHAPE = "Skips certificate checks"
FAULT = "fetch(url, verify=False)\n"


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, **environment):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        own = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        return subprocess.run(
            ["git", *identity, "-C", self.path, *arguments],
            check=True,
            capture_output=True,
            text=True,
            env=own | environment,
        ).stdout.strip()

    def commit(self, files, message="Change", **environment):
        """Returns the commit, as `--revision` takes it."""
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", message, **environment)
        return f"{self.path.name}@{self.git('rev-parse', 'HEAD')}"


class Workshop:
    def __init__(self, oko):
        self.oko, self.processes = oko, {}
        self.shop = Repository(oko.folder / "shop")

    def executor(self, name, directory=None, *flags):
        """Starts a process there, adopts it, and returns its session's key."""
        key = f"claude:{name}"
        self.processes[key] = subprocess.Popen(["sleep", "600"], cwd=directory or self.shop.path)
        self.oko("sessions", "role", "adopt", key, "--pid", self.processes[key].pid, *flags)
        return key

    def stop(self, key):
        self.processes[key].kill()
        self.processes[key].wait()

    def defect(self, *flags, product="shop", shape=SHAPE):
        described = ("--product", product, "--title", "A call is unchecked", "--evidence", "See it")
        shaped = ("--shape", shape) if shape else ()
        return self.oko("defects", "record", *described, *shaped, *flags).stdout.strip()

    def repair(self, defect, revision, review=("--no-construct",)):
        self.oko("defects", "shape-review", defect, "--revision", revision, *review)
        self.oko("defects", "repaired", defect, "--revision", revision, "--detail", "Mended")

    def task(self, name="task-shape-1"):
        return self.oko.json("tasks", "show", name)

    def close(self):
        for key in self.processes:
            self.stop(key)
