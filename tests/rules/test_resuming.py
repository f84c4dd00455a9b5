"""The command that reopens a session, and the branch in its transcript."""

import json
import shlex

import pytest

from oko.resuming import recorded_branch, resume_command


@pytest.mark.parametrize(
    ("runtime", "session", "folder", "command"),
    [
        ("claude", "a-1", "/work/shop", "cd /work/shop && claude --resume a-1"),
        ("codex", "a-1", None, "codex resume a-1"),
        ("copilot", "a-1", "-P", "copilot --resume=a-1"),
        ("gemini", "a-1", "/two\nlines", "gemini --resume a-1"),
        ("opencode", "ses_1", "/\x1b[2J", "opencode --session ses_1"),
        ("pi", "a-1", "/my shop", "cd '/my shop' && pi --session a-1"),
        ("droid", "a-1", "/work", None),
        ("claude", "--help", "/work", None),
        ("claude", "a; b", "/work", None),
        ("claude", "a\n", "/work", None),
    ],
)
def test_the_command(runtime, session, folder, command):
    assert resume_command(runtime, session, folder) == command


def test_a_folder_stays_one_word():
    folder = '/it\'s $(here); `or` "there"'
    assert shlex.split(resume_command("codex", "a", folder))[:3] == ["cd", folder, "&&"]


@pytest.mark.parametrize(
    ("runtime", "line", "branch"),
    [
        ("codex", 2, "first"),
        ("claude", 2, "fix/tax"),
        *(("claude", line, None) for line in (1, 3, 4, 5, 99)),
        ("pi", 2, None),
    ],
)
def test_the_branch(tmp_path, runtime, line, branch):
    records = [{"payload": {"git": {"branch": "first"}}}]
    records += [{"gitBranch": name} for name in ("fix/tax", "HEAD", 7)]
    (path := tmp_path / "session.jsonl").write_text("\n".join([*map(json.dumps, records), "{"]))

    assert recorded_branch(runtime, path, line) == branch
    assert recorded_branch(runtime, tmp_path / "gone", line) is None
