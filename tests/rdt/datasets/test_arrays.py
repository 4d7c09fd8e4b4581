import copy

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rdt.datasets import Continuous, Discrete, Trajectories, describe
from rdt.errors import InputError
from tests.rdt.datasets.logs import columns, log


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=12))
def test_episodes_split_as_a_plain_loop_splits_them(flags):
    lengths, terminated, length = [], [], 0
    for row, (terminal, timeout) in enumerate(flags):
        length += 1
        if terminal or timeout or row == len(flags) - 1:
            lengths.append(length)
            terminated.append(terminal)
            length = 0
    terminals, timeouts = np.array(flags).T
    data = log([len(flags)], terminals=terminals, timeouts=timeouts)
    assert data.lengths.tolist() == lengths
    assert data.terminated.tolist() == terminated
    assert bool(data.notes) == (not any(flags[-1]))


def test_a_step_with_both_flags_is_one_terminal_boundary_and_the_caller_keeps_its_arrays():
    arrays = columns([3, 2])
    arrays["timeouts"][2] = True
    before = copy.deepcopy(arrays)
    data = Trajectories.from_arrays(**arrays)
    assert (data.lengths.tolist(), data.terminated.tolist()) == ([3, 2], [True, False])
    for name in ("observations", "actions", "rewards"):
        assert not np.shares_memory(getattr(data, name), arrays[name])
    np.testing.assert_equal(arrays, before)


def test_columns_may_be_the_tuples_that_zip_gives():
    steps = zip(*columns().values(), strict=True)
    data = Trajectories.from_arrays(*zip(*steps, strict=True))
    assert data.content_hash() == log().content_hash()


def test_an_unflagged_tail_is_kept_and_mentioned():
    data = log([7], terminals=None, timeouts=[0, 0, 1, 0, 0, 0, 0])
    assert (data.lengths.tolist(), data.terminated.tolist()) == ([3, 4], [False, False])
    assert "last 4 rows have no end flag" in describe(data).notes[0]


def test_an_extra_observation_in_each_episode_becomes_its_final_one():
    data = log([2, 3], observations=np.arange(7))
    assert data.observations[:, 0].tolist() == [0, 1, 3, 4, 5]
    assert data.final_observations[:, 0].tolist() == [2, 6]
    with pytest.raises(InputError, match="6 rows, for 5 steps in 2 episodes"):
        log([2, 3], observations=np.arange(6))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32, np.uint8, bool, ">f4"])
@pytest.mark.parametrize("shape", [(10,), (10, 1)])
def test_dtypes_and_trailing_axes_change_nothing(dtype, shape):
    bits = np.random.default_rng(0).integers(2, size=(10, 5))

    def build(dtype, shape):
        flags = {name: columns()[name] for name in ("terminals", "timeouts")}
        scalars = {"actions": bits[:, 3], "rewards": bits[:, 4], **flags}
        return Trajectories.from_arrays(
            bits[:, :3].astype(dtype),
            **{name: values.astype(dtype).reshape(shape) for name, values in scalars.items()},
            action_space=Continuous((0.0,), (1.0,)),
        )

    assert build(dtype, shape).content_hash() == build(np.float32, (10,)).content_hash()


@pytest.mark.parametrize(
    ("dtype", "declared", "expected"),
    [
        (float, None, Continuous((-np.inf,), (np.inf,))),
        (int, None, Discrete(6)),
        (float, Discrete(8), Discrete(8)),
        (float, gymnasium.spaces.Discrete(7, start=-1), Discrete(7, -1)),
        (int, gymnasium.spaces.Box(0, 9, (1,)), Continuous((0.0,), (9.0,))),
    ],
)
def test_the_declared_space_decides_then_the_dtype(dtype, declared, expected):
    data = log([4], actions=np.array([0, 2, 5, 2], dtype), action_space=declared)
    assert data.action_space == expected
    assert data.actions.ravel().tolist() == [0, 2, 5, 2]
    assert data.actions.shape == ((4,) if data.discrete else (4, 1))
    assert data.actions.dtype == (np.int64 if data.discrete else np.float32)


def test_actions_outside_the_bounds_are_kept_and_counted():
    actions = [[0.5, 3.0], [1.5, 0.0], [-2.0, 9.0]]
    data = log([3], actions=actions, action_space=Continuous((-1, 0), (1, 3)))
    assert data.actions.tolist() == actions
    assert describe(data).actions_outside_bounds == 2


def test_nested_observations_are_flattened_in_key_order_without_their_text():
    grid = np.arange(8).reshape(2, 2, 2)
    data = log([2], observations={"z": {"grid": grid}, "mission": ["go", "on"], "a": [8, 9]})
    assert data.observations.tolist() == [[8, 0, 1, 2, 3], [9, 4, 5, 6, 7]]
    assert data.notes == ("Left out of the observations, as not numeric: mission.",)
    seen = {"mission": "on", "a": 9, "z": {"grid": grid[1]}}
    assert_array_equal(data.layout.flatten(seen), data.observations[1])
    assert_array_equal(data.layout.flatten(data.observations[1]), data.observations[1])
    with pytest.raises(InputError, match="has no 'z/grid'"):
        data.layout.flatten({"a": 9})
    with pytest.raises(InputError, match="is 3 values, but should be 5 values"):
        data.layout.flatten([1, 2, 3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": np.zeros((9, 2))}, "actions has 9 rows and rewards has 10"),
        ({"rewards": np.zeros((10, 2))}, r"rewards has the shape \(10, 2\)"),
        ({"rewards": []}, "no steps"),
        ({"rewards": 1.0}, "rewards must be an array of numbers"),
        ({"actions": ["left"] * 10}, "actions must be an array of numbers"),
        ({"observations": ["text"] * 10}, "holds no numbers"),
        ({"observations": [[1], [1, 2]]}, "differ in shape"),
        ({"observations": {"a": np.zeros(10), "b": np.zeros(9)}}, "differ in length"),
        ({"terminals": np.full(10, np.nan)}, "terminals is nan in row 0"),
        ({"next_observations": np.zeros((10, 2))}, "same shape as observations"),
        ({"actions": np.arange(10) * 10**9}, "limit is 65,536 ids"),
        ({"actions": np.arange(10) / 2, "action_space": Discrete(9)}, "0.5 in episode 0, step 1"),
        ({"action_space": Continuous((0,), (1,))}, "An action has 2 values"),
        ({"action_space": gymnasium.spaces.MultiDiscrete([2, 2])}, "one Box or one Discrete"),
    ],
)
def test_bad_columns_are_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        log(**changes)
