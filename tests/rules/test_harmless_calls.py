"""Which calls the one-off question is spared."""

import pytest

from oko.one_offs import Policy

SHOP = "/work/shop"


@pytest.fixture
def policy(tmp_path):
    return Policy.load(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "cat a.py | head -5",
        "cd api && go test ./... -count=1 2>&1 | tail -20",
        "sed -n '1,80p' a.go\nworkdir: /work/shop\njustification: it isn't cached",
        "git -C ../blog --no-pager log --grep commit",
        "rg 'a > b; rm -rf $(x)' src 2>/dev/null || true",
        'for f in a b; do echo "== $f"; wc -l "$f"; done',
        "CI=1 pytest -q \\\n  tests # and don't stop",
        "find . -name '*.lock' -o -name '*.pid'",
    ],
)
def test_a_line_that_only_reads_or_builds_is_harmless(policy, line):
    assert policy.harmless.includes("Bash", line, SHOP)


@pytest.mark.parametrize(
    "line",
    [
        "git status && git commit -m Mend",
        "ls\nrm state.lock",
        "ls & rm state.lock",
        "ls a#b; rm state.lock",
        "if test -f a; then rm a; fi",
        "echo 1 > /etc/flag",
        "echo 1 >>notes",
        "echo 1 >/dev/null.bak",
        "cat <<EOF\nls\nEOF",
        "cat a | tee /etc/b",
        'echo "$(rm a)"',
        "echo `rm a`",
        "cat <(rm a)",
        "sed -i s/a/b/ c",
        "sed -n -Ei s/a/b/p c",
        "sed -n 's/a/b/w /etc/c' d",
        "find . -name '*.lock' -delete",
        "go build -o /usr/local/bin/shop",
        "git -c core.pager=./x log",
        "git branch -D old",
        "sudo cat a",
        "./cat a",
        "echo 'never closed",
        "script: rm a",
    ],
)
def test_any_other_line_is_shown(policy, line):
    assert not policy.harmless.includes("Bash", line, SHOP)


@pytest.mark.parametrize(
    ("tool", "text", "directory", "is_harmless"),
    [
        ("Read", "file_path: /etc/hosts", SHOP, True),
        ("Task", "prompt: Find the bug", SHOP, True),
        ("mcp__db__query", "sql: DELETE FROM orders", SHOP, False),
        ("write_stdin", "session_id: 7\nchars: \nyield_time_ms: 1000", SHOP, True),
        ("write_stdin", "session_id: 7\nchars: DELETE FROM orders;", SHOP, False),
        ("Edit", "replace_all: false\nfile_path: /work/shop/a.py\nold_string: a", SHOP, True),
        ("write", "path: .github/ci.yml\ncontent: a", SHOP, True),
        ("write", "path: a.py", None, True),
        ("Write", "file_path: C:\\shop\\a.py", "C:\\shop", True),
        ("Write", "file_path: D:\\a.py", "C:\\shop", False),
        ("Write", "file_path: /work/shop/.git/hooks/pre-commit", SHOP, False),
        ("Write", "file_path: /work/shop-old/a.py", SHOP, False),
        ("Write", "file_path: /work/shop/a.py", None, False),
        ("Write", "file_path: /home/dev/.zshrc", "/home/dev", False),
        ("write", "path: ../a.py", SHOP, False),
        ("write", "path: ~/.zshrc", SHOP, False),
        ("Write", "content: no path", SHOP, False),
        ("apply_patch", "*** Update File: a.py\n*** Add File: /work/shop/b.py", SHOP, True),
        ("apply_patch", "*** Update File: a.py\n*** Move to: /srv/a.py", SHOP, False),
        ("apply_patch", "*** Update File: a.py\nworkdir: /srv", SHOP, False),
    ],
)
def test_other_tools(policy, tool, text, directory, is_harmless):
    assert policy.harmless.includes(tool, text, directory) == is_harmless


def test_every_category_example_is_shown(policy):
    examples = [example for each in policy.categories.values() for example in each.examples]
    assert not [example for example in examples if policy.harmless.includes("Bash", example, SHOP)]


def test_the_operators_own_list_applies_and_leaves_the_detector_as_it_is(policy, tmp_path):
    (tmp_path / "definitions").mkdir()
    (tmp_path / "definitions" / "oneoff.toml").write_text('harmless_commands = ["just test"]')

    own = Policy.load(tmp_path)

    assert own.harmless.includes("Bash", "just test api", SHOP)
    assert own.detector == policy.detector == "2.459b6d"
