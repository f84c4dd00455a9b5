"""A scripted `transcript-lake`, in the three ages that an installed one can have.

It archives the made-up exports that a test leaves in `~/lake-archive`.
"""

import json
import os
import shutil
import sys
from pathlib import Path

AGES = ("aug", "sep", "now")
_SHOWN_AT_FIRST = 2


def install(oko, age, **replies):
    """Puts it on the command's PATH. A reply, as (status, stdout, stderr), replaces a verb's."""
    program = oko.folder / "bin" / "transcript-lake"
    program.parent.mkdir(exist_ok=True)
    program.write_text(
        f"#!{sys.executable}\nimport runpy\n"
        f"runpy.run_path({__file__!r})['main']({age!r}, {replies!r})\n"
    )
    program.chmod(0o700)
    oko.environment["PATH"] = f"{program.parent}{os.pathsep}{oko.environment['PATH']}"


def archive_of(oko):
    return oko.user_home / "lake-archive"


def main(age, replies):
    verb, *words = sys.argv[1:]
    assert words.pop() == "--json"
    print("warning: successful runs write here too", file=sys.stderr)
    if verb in replies:
        status, printed, error = replies[verb]
        print(printed if isinstance(printed, str) else json.dumps(printed))
        print(f"error: {error}", file=sys.stderr)
        sys.exit(status)
    print(json.dumps({"sources": _sources, "adopt": _adopt, "show": _show}[verb](age, words)))


def _exports():
    return sorted(Path.home().glob("lake-archive/.transcript-lake/exports/oko/*/*.jsonl"))


def _sources(age, words):
    runtimes = ["claude", "codex", "omp", "droid", "kimi", *["gemini"] * (age == "now"), "hooks"]
    root = str(Path.home() / ".claude" / "projects")
    rows = [
        {"runtime": name, "available": False, "mode": "transcripts", "roots": [], "files": 0}
        | ({} if age == "aug" else {"sourceIds": [], "selected": False})
        for name in runtimes
    ]
    rows[0] |= {"available": True, "roots": [root], "files": len(_exports())}
    return rows


def _adopt(age, words):
    if age == "aug":
        sys.exit("error: unknown command: adopt")
    flags = dict(zip(words[::2], words[1::2], strict=True))
    data = Path(os.environ.get("LAKE_DATA") or Path.home() / ".transcript-lake")
    imported = 0
    for export in _exports():
        target = data / "exports" / "oko" / export.parent.name / export.name
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(export, target)
            imported += 1
    return {
        "status": "adopted" if imported else "unchanged",
        "sourceId": "claude:0123",
        "runtime": flags["--source"],
        "root": str(Path(flags["--root"]).resolve()),
        "selected": True,
        "candidateFiles": len(_exports()),
        "pendingIncompleteLines": 1,
        "imported": imported,
        "unchanged": len(_exports()) - imported,
        "dataDir": str(data),
    } | ({"conflicting": 0, "rejected": 0} if age == "sep" else {})


def _show(age, words):
    session, flags = words[0], dict(zip(words[1::2], words[2::2], strict=True))
    assert flags["--include"] == "user"
    rows = [json.loads(line) for export in _exports() for line in export.read_bytes().splitlines()]
    rows = [row for row in rows if row["session_id"] == session and row["event_type"] == "user"]
    if not rows:
        sys.exit(f'error: unknown session "{session}"')
    kept = ("event_type", "text", *["extra"] * (age == "now"))
    events = [
        {"ts": row["ts"].replace("T", " ").removesuffix(".000Z"), **{k: row[k] for k in kept}}
        for row in rows[: int(flags.get("--limit", _SHOWN_AT_FIRST))]
    ]
    header = {key: rows[0][key] for key in ("session_id", "runtime", "project")}
    return header | {"matched": len(rows), "rendered": len(events), "events": events}
