"""Small made-up logs, as columns and as files."""

import h5py
import numpy as np

from rdt.datasets import Trajectories


def columns(lengths=(4, 1, 5), state_size=3, action_size=2, seed=0):
    """D4RL's columns. Even episodes terminate; odd ones time out."""
    rng = np.random.default_rng(seed)
    steps, last = sum(lengths), np.cumsum(lengths) - 1
    terminals, timeouts = np.zeros((2, steps), bool)
    terminals[last[::2]], timeouts[last[1::2]] = True, True
    return {
        "observations": rng.normal(size=(steps, state_size)).astype(np.float32),
        "actions": rng.uniform(-1, 1, (steps, action_size)).astype(np.float32),
        "rewards": rng.normal(size=steps).astype(np.float32),
        "terminals": terminals,
        "timeouts": timeouts,
    }


def log(lengths=(4, 1, 5), state_size=3, action_size=2, seed=0, **changes):
    return Trajectories.from_arrays(**columns(lengths, state_size, action_size, seed) | changes)


def write_hdf5(path, arrays, **attributes):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array
        file.attrs.update(attributes)
    return path


def write_minari(dataset_id, observations, actions, **options):
    """Through Minari's own writer, into its root. Each argument lists the episodes' arrays."""
    import warnings

    import minari
    from minari.data_collector import EpisodeBuffer

    buffers = [
        EpisodeBuffer(
            observations=seen,
            actions=taken,
            rewards=np.arange(len(taken), dtype=float),
            terminations=np.arange(len(taken)) == len(taken) - 1 - len(taken) * (index % 2),
            truncations=np.arange(len(taken)) == len(taken) - 1,
        )
        for index, (seen, taken) in enumerate(zip(observations, actions, strict=True))
    ]
    with warnings.catch_warnings(action="ignore"):  # about missing authors and descriptions
        made = minari.create_dataset_from_buffers(dataset_id, buffers, **options)
    return made.storage.data_path.parent
