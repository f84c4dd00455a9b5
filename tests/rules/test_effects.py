"""Whether a mistake became rarer."""

import pytest

from oko.effects import Rate, verdict


# The intervals are those of Newcombe (1998), "Two-sided confidence intervals for the single
# proportion", for the score method without continuity correction.
@pytest.mark.parametrize(
    ("instances", "messages", "expected"),
    [
        (81, 263, (30.8, 25.53, 36.62)),
        (15, 148, (10.14, 6.24, 16.05)),
        (0, 20, (0, 0, 16.11)),
        (1, 29, (3.45, 0.61, 17.18)),
    ],
)
def test_a_rate_has_wilsons_interval(instances, messages, expected):
    rate = Rate.of(instances, messages)

    assert (rate.per_hundred, rate.low, rate.high) == expected


def test_a_rate_needs_messages_and_never_passes_a_hundred():
    assert Rate.of(0, 0) == Rate(0, 0, None, None, None)
    assert (Rate.of(3, 2).per_hundred, Rate.of(3, 2).high) == (100, 100)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param((0, 0), (5, 100), "too early to tell", id="nothing before"),
        pytest.param((50, 100), (0, 29), "too early to tell", id="under thirty messages"),
        pytest.param((50, 100), (0, 30), "fewer", id="thirty messages"),
        pytest.param((2, 4), (9, 100), "fewer", id="a wide interval, but clear of the other"),
        pytest.param((1, 2), (50, 100), "no clear change", id="the same rate"),
        pytest.param((9, 100), (9, 100), "too early to tell", id="nine were expected"),
        pytest.param((10, 100), (9, 100), "no clear change", id="ten were expected"),
        pytest.param((1, 1000), (0, 1000), "too early to tell", id="none is no surprise"),
        pytest.param((0, 200), (5, 30), "more", id="more"),
    ],
)
def test_a_change_is_named_only_when_it_is_clear(before, after, expected):
    assert verdict(Rate.of(*before), Rate.of(*after)) == expected
