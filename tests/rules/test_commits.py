"""The commits that git made without saying so."""

import pytest

from oko.commits import quiet_commits
from oko.guards.acts import act_of_stored


@pytest.mark.parametrize(
    ("line", "output", "has_failed", "made"),
    [
        ("git commit -q -m 'Add tax'", "", False, [(None, "Add tax")]),
        ("git -C shop commit --quiet --message=Tax", "", False, [(None, "Tax")]),
        ("git commit -qam \"$(cat <<'EOF'\nTax\n\nWhy\nEOF\n)\"", "", False, [(None, "Tax")]),
        ("git commit -qm A && git commit -qm B", "", False, [(None, "A"), (None, "B")]),
        ("git commit -qm A; git log --oneline; false", "1234abc A", True, [("1234abc", "A")]),
        ("git commit -qm A", "a hook refused it", True, []),
        ("git commit -qm A; git log --oneline", "nothing to commit\n1234abc A", False, []),
        ("git commit -q --dry-run", "", False, []),
        ("git commit -m -q", "", False, []),
        ("echo 'git commit -q'", "git commit -q", False, []),
    ],
)
def test_a_quiet_commit_counts_if_it_worked(line, output, has_failed, made):
    found = quiet_commits(act_of_stored("Bash", line, "/work"), output, has_failed=has_failed)

    assert [(commit.revision, commit.subject) for commit in found] == made
