"""`rewardspec evaluate`: see how often a policy succeeds, and where it stops otherwise."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import rewardspec as rs
from rewardspec.cli import user_code
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, with_limit_flags

Policy = Annotated[
    str,
    typer.Argument(
        help="A saved agent or the folder from `train`; file.py:name of a function or a model; or "
        "a Stable-Baselines3 .zip, with --algorithm."
    ),
]
Spec = Annotated[
    str | None, typer.Option(help="The task, as a file or a formula (default: the agent's own).")
]
Algorithm = Annotated[
    str | None,
    typer.Option(
        help="The class of a .zip, such as PPO. Loading runs its pickles: trust the file."
    ),
]
Gif = Annotated[
    Path | None, typer.Option(metavar="FILE.gif", help="Also record the episode of --seed.")
]


@with_limit_flags
def command(
    policy: Policy,
    env: user_code.Env,
    labels: user_code.Labels = None,
    spec: Spec = None,
    task: Annotated[int, typer.Option(help="Which of an agent's tasks to run.")] = 0,
    episodes: Annotated[int, typer.Option(help="How many episodes to run.")] = 100,
    seed: Annotated[int, typer.Option(help="The seed of the first episode.")] = 0,
    max_episode_steps: Annotated[int | None, typer.Option(help="Where to cut an episode.")] = None,
    algorithm: Algorithm = None,
    gif: Gif = None,
    shield: user_code.Shield = None,
    predict: user_code.Predict = None,
    env_args: user_code.EnvArgs = None,
    functions: user_code.Functions = None,
    language: Language = None,
    pay: Pay = None,
    json: Json = False,
) -> None:
    """Run a policy, and report its success rate, its rewards and why other episodes stopped."""
    from rewardspec.evaluation.policies import under_own_shield
    from rewardspec.wrappers.shield import shielded

    if (language or pay) and not spec:
        raise rs.SpecError("--language and --pay apply to the formula in --spec. Give one.")
    loaded = user_code.load_policy(policy, algorithm, functions)
    labelling = user_code.load_object(labels) if labels else None
    rendering = ["render_mode=rgb_array"] if gif else []
    guard = user_code.read_shield(shield, predict)
    if predict and not shield:
        guard["shield"] = getattr(loaded, "shield", None)
    with user_code.make_env(env, [*rendering, *(env_args or ())]) as made:
        made = shielded(made, guard["shield"], labelling, guard["predict"])
        made = under_own_shield(made, loaded, labelling)
        if spec:
            (machine,) = user_code.read_tasks([spec], language, pay, functions)
            made, labelling = rs.wrap(made, machine, labelling), None
        elif not (isinstance(loaded, rs.Agent) or made.has_wrapper_attr("machine_state")):
            raise rs.SpecError(f"{policy} does not know its task. Give it: --spec task.toml.")
        shared: dict[str, Any] = {"task": task, "seed": seed}
        shared |= {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
        result = rs.evaluate(made, loaded, labelling, episodes=episodes, **shared)
        if gif:
            rs.record(made, loaded, gif, labelling, **shared)
    if json:
        return say_json(evaluation_to_json(result))
    say(str(result) + (f"\n\nSaved {gif}." if gif else ""))


def evaluation_to_json(result: Any) -> dict[str, Any]:
    stops = [stop._asdict() for stop in result.stops]
    return {**asdict(result), "steps": number_or_none(result.steps), "stops": stops}


def number_or_none(number: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return number if math.isfinite(number) else None
