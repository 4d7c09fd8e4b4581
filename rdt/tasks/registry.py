"""Finding and making Gymnasium environments."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from rdt.errors import InputError
from rdt.tasks.known import Task

# Packages that register their environments once they are imported, by how the ids begin.
PLUG_INS = {
    "rdt/": "rdt.tasks.four_rooms.env",
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "": "gymnasium_robotics",
}
# A dataset names its wrappers, so it could name any code. These depend on their settings alone.
TRUSTED_WRAPPERS = (
    "gymnasium.wrappers.transform_",
    "gymnasium.wrappers.stateful_action:",
    "gymnasium.wrappers.stateful_observation:FrameStackObservation",
    "gymnasium.wrappers.stateful_observation:TimeAwareObservation",
    "minigrid.wrappers:",
)
INSTALLS = {
    "gymnasium": "gymnasium[mujoco]",
    "mujoco": "gymnasium[mujoco]",
    "gymnasium_robotics": "gymnasium-robotics' 'mujoco<3.12",
}

_made: set[str] = set()  # the recipes that have been seen to work


def simulator_missing(task: Task) -> str | None:
    """Why `task` cannot be simulated here, if it cannot. A standard task imports nothing."""
    for module in task.needs:
        if not _installed(module):
            return (
                f"{task.env_id} needs {module}, which is not installed "
                f"(pip install '{INSTALLS.get(module, module)}')."
            )
    if not (task.standard or task.recipe in _made):
        try:
            make_env(task).close()
        except InputError as error:
            return str(error)
        _made.add(task.recipe)
    return None


def registered_spec(env_id: str) -> Any:
    """Gymnasium's EnvSpec, or None. As in `gymnasium.make`, `module:Id` imports `module`."""
    from gymnasium import registry

    module, _, name = env_id.rpartition(":")
    module = module or next(PLUG_INS[start] for start in PLUG_INS if name.startswith(start))
    if name not in registry and _installed(module):
        import_module(module)
    return registry.get(name)


def make_env(task: Task, **settings: Any) -> Any:
    """The environment without Gymnasium's checkers and time limit: the caller counts steps."""
    import gymnasium

    try:
        spec = registered_spec(task.env_id)
        if spec is None:
            spec = gymnasium.spec(task.env_id)  # raises, suggesting a near name
        bare = replace(spec, max_episode_steps=None, order_enforce=False, disable_env_checker=True)
        env = gymnasium.make(bare, **(task.settings | settings))
        for entry_point, own_settings in task.wrappers[len(spec.additional_wrappers) :]:
            # A trusted module also holds all that it imports, such as `minigrid.wrappers:np.save`.
            wrapper = entry_point.startswith(TRUSTED_WRAPPERS) and resolve_name(entry_point)
            if not (isinstance(wrapper, type) and issubclass(wrapper, gymnasium.Wrapper)):
                raise InputError(f"its data came through {entry_point}, which cannot be rebuilt")
            env = wrapper(env, **own_settings)
    except Exception as error:  # an environment is other people's code, and may raise anything
        reason = str(error).strip().rstrip(".") or type(error).__name__
        raise InputError(f"{task.env_id} cannot be made here: {reason}.") from error
    return env


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError, ValueError:
        return False
