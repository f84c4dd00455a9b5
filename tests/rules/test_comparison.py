"""What the scorecard concludes from its counts."""

import pytest

from oko_api.operations.supervision.comparison import of_runtimes
from oko_store.supervision.scores import Counts


@pytest.mark.parametrize(
    ("claude", "codex", "order", "conclusion"),
    [
        ((5, 5), (0, 5), ["claude", "codex"], "Too early to compare"),
        ((0, 29), (20, 30), ["codex", "claude"], "Too early to compare"),
        ((6, 40), (3, 40), ["codex", "claude"], "No agent has clearly fewer defects"),
        (
            (60, 400),
            (20, 400),
            ["codex", "claude"],
            "Codex has fewer defects a message than Claude",
        ),
    ],
)
def test_only_ranges_that_lie_apart_are_a_difference(claude, codex, order, conclusion):
    given = {"codex": codex, "claude": claude, "oko-record": (1, 0)}

    found = of_runtimes(
        Counts(name, None, messages, defects, 0, 0) for name, (defects, messages) in given.items()
    )

    assert [entry.name for entry in found.entries] == order
    assert found.conclusion.startswith(conclusion)
