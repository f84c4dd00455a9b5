"""What a person is shown of a finding."""

import pytest

from oko_api.wording import first_of


@pytest.mark.parametrize(
    ("items", "shown"),
    [("", []), ("ab", ["a", "b"]), ("abc", ["a", "b", "c"]), ("abcd", ["a", "b", "and 2 more"])],
)
def test_a_list_that_is_cut_says_so(items, shown):
    assert first_of([*items], 2) == shown
