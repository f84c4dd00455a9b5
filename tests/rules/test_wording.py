"""What a person is shown of a finding."""

from datetime import UTC, datetime

import pytest

from oko.effects import Rate
from oko.labels import SEVERITIES
from oko_api.web.chart import Bar
from oko_api.wording import SEVERITY_MEANINGS, first_of, rate_words


@pytest.mark.parametrize(
    ("items", "shown"),
    [("", []), ("ab", ["a", "b"]), ("abc", ["a", "b", "c"]), ("abcd", ["a", "b", "and 2 more"])],
)
def test_a_list_that_is_cut_says_so(items, shown):
    assert first_of([*items], 2) == shown


@pytest.mark.parametrize(("judged", "is_thin"), [(11, True), (29, True), (30, False)])
def test_the_chart_gives_a_rate_only_where_the_comparison_does(judged, is_thin):
    bar = Bar(datetime.now(UTC), datetime.now(UTC), judged, 3)
    assert (bar.is_thin, bar.words == "too few to tell") == (is_thin, is_thin)
    assert bar.words == rate_words(Rate.of(3, judged))


def test_each_severity_is_explained():
    assert tuple(SEVERITY_MEANINGS) == SEVERITIES
