import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.tui.themes import DARK
from workbench.tui.widgets.drawing import draw
from workbench.tui.widgets.plot import Axis, Plot, Series, smoothed
from workbench.tui.widgets.text import duration, number

COLOURS = DARK.to_color_system().generate() | DARK.variables
# Unicode numbers a braille cell's dots down the left column, then the right, then the last row.
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def lines(y, x=None, width=25, height=7, **options):
    plot = Plot("title", [Series(np.arange(len(y)) if x is None else x, y)], readout=True)
    return [strip.text for strip in draw(plot, width, height, COLOURS, **options)]


def dots(drawn):
    """As (across, down), from the top left of the plotting area."""
    margin = max(drawn[1].find("┤"), drawn[1].find("│")) + 1
    return {
        (2 * column + across, 4 * row + down)
        for row, line in enumerate(drawn[1:-1])
        for column, character in enumerate(line[margin:])
        for bit, (across, down) in enumerate(DOTS)
        if "⠀" <= character <= "⣿" and ord(character) >> bit & 1
    }


def test_a_straight_line_is_drawn_from_corner_to_corner():
    assert dots(lines([0, 1], width=15)) == {(step, 19 - step) for step in range(20)}


@pytest.mark.parametrize("unknown", [math.nan, math.inf, -math.inf])
def test_an_unknown_value_leaves_a_gap(unknown):
    columns = {across for across, _ in dots(lines([1, 2, unknown, 2, 1]))}
    assert columns == {*range(11), *range(29, 40)}


def test_thinning_keeps_a_lone_spike_and_a_lone_dip():
    y = np.zeros(200_001)
    y[50_000], y[150_000] = 1, -1
    drawn = dots(lines(y))
    assert {across for across, down in drawn if down == 0} == {10}
    assert {across for across, down in drawn if down == 19} == {29}


def test_a_log_axis_straightens_a_decay_and_skips_what_is_not_positive():
    decay = 10.0 ** -np.linspace(0, 4, 20)
    drawn = lines([*decay], width=15, log=True)
    assert dots(drawn) == {(step, step) for step in range(20)}
    assert [line[:4].strip() for line in drawn[1:-1]] == ["1", "", "0.01", "", "1e-4"]
    assert "nothing above zero" in "".join(lines([0, -1], log=True))


def test_a_band_shades_between_its_edges():
    series = Series([0, 1], [0, 4], band=([1, 1], [3, 3]))
    rows = draw(Plot("", [series]), 20, 6, COLOURS)[1:-1]
    shaded = [list(row)[-1].style.bgcolor.name != COLOURS["background"].lower() for row in rows]
    assert shaded == [False, True, True, False]


def test_the_title_gives_the_last_value_or_the_one_pointed_at():
    assert lines([5, 6, 7])[0].split() == ["title", "7"]
    assert lines([5, 6, 7], pointer=5)[0].split() == ["title", "at", "0", "5"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.floats(), max_size=6), st.integers(1, 50), st.integers(1, 12), st.booleans())
def test_any_values_fill_exactly_the_space_given(y, width, height, log):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        drawn = lines(y, width=width, height=height, log=log)
    assert [len(line) for line in drawn] == [width] * height


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 1000], ["0", "500", "1000"]),
        ([1e12, 1e12], ["900G", "1e12", "1.1e12"]),
        ([1e-9, 3e-9], ["1e-9", "2e-9", "3e-9"]),
        ([1000.001, 1000.003], ["1000.001", "1000.002", "1000.003"]),
        ([0, 0], ["-1", "0", "1"]),
    ],
)
def test_ticks_are_round_and_tell_each_other_apart(values, labels):
    assert [label for _, label in Axis.covering([values]).ticks(4)] == labels


def test_smoothing_is_the_mean_of_the_known_values_in_a_centred_window():
    y = np.random.default_rng(0).normal(size=40)
    y[[3, 20]] = np.nan
    reaches = [min(5, index, 39 - index) for index in range(40)]
    expected = np.array([np.nanmean(y[i - r : i + r + 1]) for i, r in enumerate(reaches)])
    expected[[3, 20]] = np.nan
    np.testing.assert_allclose(smoothed(y, 0.25), expected)


def test_numbers_and_durations_are_short():
    values = [0, -0.0, 0.012345, 45.67, 999.9, 7890.4, 12_345, 2.5e6, 1e-7, -3e15, math.nan, None]
    texts = "0 0 0.0123 45.7 999.9 7890 12.3k 2.5M 1e-7 -3e15 nan –"
    assert " ".join(map(number, values)) == texts
    assert list(map(duration, [42, 187, 7500, 273_600])) == ["42s", "3m07s", "2h05m", "3d04h"]


def test_an_undefined_last_value_is_not_read_out_as_a_number():
    assert lines([0.5, math.nan])[0].split() == ["title", "–"]
