import pytest

from flow.units import parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("250ms", 0.25), ("1h30m", 5400), (" 2 Hours ", 7200), ("0s", 0), (0, 0), ("1.5d", 129600), ("10 mins", 600)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(("text", "size"), [("10MB", 10**7), ("1.5 kb", 1500), ("2GiB", 2**31)])
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("parse", [parse_duration, parse_size])
@pytest.mark.parametrize("value", [10, "10", "-1s", "ten", "5 parsecs", "1,5s", True])
def test_a_value_without_a_known_unit_is_refused(parse, value):
    with pytest.raises(ValueError, match="with its unit"):
        parse(value)
