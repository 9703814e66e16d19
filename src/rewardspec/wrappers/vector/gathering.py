"""What Gymnasium's vector environments lose as they gather their environments' steps.

Each entry of the info gets the type of the first row that has it, so after a reset's `0` another
row's `0.7` is cut to 0. And `final_obs` is not copied, so a reset may overwrite it.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rewardspec.errors import SpecError
from rewardspec.product.environments import snapshot


@contextmanager
def gathering_exactly(env: VectorEnv[Any, Any, Any]) -> Iterator[None]:
    """Stand in front of `_add_info`, through which each row's info passes as soon as it is made."""
    base = env.unwrapped
    if not isinstance(base, SyncVectorEnv | AsyncVectorEnv):
        yield
        return
    original, was_replaced = base._add_info, "_add_info" in vars(base)

    def add_info(gathered: dict[str, Any], own: dict[str, Any], row: int) -> dict[str, Any]:
        if "final_obs" in own:
            final_info = _copied(own["final_info"])
            own = {**own, "final_obs": snapshot(own["final_obs"]), "final_info": final_info}
        for key in own.keys() & gathered.keys():
            gathered[key] = _with_room(gathered[key], own[key])
        return original(gathered, own, row)

    vars(base)["_add_info"] = add_info
    try:
        yield
    finally:
        if was_replaced:
            vars(base)["_add_info"] = original
        else:
            del vars(base)["_add_info"]


def _copied(info: dict[str, Any]) -> dict[str, Any]:
    """Numbers and arrays are copied as they are gathered, but a set of labels is not."""
    return {
        key: copy(value) if isinstance(value, set | list) else value for key, value in info.items()
    }


def _with_room(held: Any, value: Any) -> Any:
    if not isinstance(held, np.ndarray) or held.dtype == object or held.dtype == type(value):
        return held
    is_numeric = isinstance(value, int | float | np.number | np.bool_ | np.ndarray)
    kind = np.promote_types(held.dtype, np.asarray(value).dtype) if is_numeric else object
    return held.astype(kind, copy=False)


def require_own_final_obs(env: VectorEnv[Any, Any, Any]) -> None:
    """Refuse workers whose `final_obs` is overwritten before it is sent, where we cannot help."""
    if not isinstance(base := env.unwrapped, AsyncVectorEnv):
        return
    with closing(base.env_fns[0]()) as twin:
        twin.reset()
        last = arrays_in(twin.step(twin.action_space.sample())[0])
        if any(map(np.shares_memory, last, arrays_in(twin.reset()[0]))):
            raise overwritten_final_obs()


def overwritten_final_obs() -> SpecError:
    return SpecError(
        "The environment reuses its observation array, so same-step autoreset overwrites "
        "info['final_obs'], on which the last step's label depends. Return a copy from its step, "
        "or use AutoresetMode.NEXT_STEP or a SyncVectorEnv."
    )


def arrays_in(obs: Any) -> list[Any]:
    if isinstance(obs, dict | tuple):
        parts = obs.values() if isinstance(obs, dict) else obs
        return [array for part in parts for array in arrays_in(part)]
    return [obs] if isinstance(obs, np.ndarray) else []
