"""`rewardspec satisfaction`: the exact probability of meeting a task in a tabular environment."""

from typing import Annotated

import typer

import rewardspec as rs
from rewardspec.cli import user_code
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, with_limit_flags

Policy = Annotated[
    str | None,
    typer.Option(help="Also judge a saved agent, its folder, or file.py:name of a function."),
]


@with_limit_flags
def command(
    spec: Spec,
    env: user_code.Env,
    labels: user_code.Labels = None,
    policy: Policy = None,
    env_args: user_code.EnvArgs = None,
    functions: user_code.Functions = None,
    language: Language = None,
    pay: Pay = None,
    json: Json = False,
) -> None:
    """Work out the highest probability of meeting a task, and that of a policy."""
    (machine,) = user_code.read_tasks([spec], language, pay, functions)
    labelling = user_code.load_object(labels) if labels else None
    policies = {"policy": user_code.load_policy(policy, None, functions)} if policy else {}
    with user_code.make_env(env, env_args) as made:
        chances = {
            name: rs.satisfaction(made, machine, labelling, policy=each)
            for name, each in {"best": None, **policies}.items()
        }
    if json:
        return say_json(chances)
    say("\n".join(f"{name + ':':8}{chance:.6f}" for name, chance in chances.items()))
