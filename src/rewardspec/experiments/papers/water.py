"""The third panel of Figure 3 in Camacho et al. 2019: deep learners in WaterWorld."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.run import TrainingRun
from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Panel, Run
from rewardspec.experiments.training import SHAPED, chosen_methods
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates
from rewardspec.shaping import Shaping
from rewardspec.worlds import water_physics as physics
from rewardspec.worlds.water import Dynamics, water_tasks

_TITLE = "WaterWorld"
_GAMMA = 0.9
_MAPS = 10
_EPISODE = 600
_EVALUATIONS = 50
_LEARNERS = {"dqn": "dqn", "qrm": "deep-qrm", "qrm-rs": "deep-qrm"}
_LEGEND = {"dqn": "DQN", "qrm": "QRM", "qrm-rs": "QRM + shaping"}
_OWN_DESIGN = """\
The paper has 30 runs of 2,000,000 steps, and a network for each machine state or, in DQN, for each
task; --paper selects that. Here all three methods share one trunk among a head for each machine
state, and learn each value as a share of the range of returns. Shaping only moves that range, so
QRM with and without it differ by chance alone."""
_PAPERS_DESIGN = """\
The networks and their settings are the paper's. A QRM run of 2,000,000 steps takes eight hours
or more on one core; on a GPU the runs of a method are one batch."""
_ALWAYS = """\
The maps are generated, since the authors' are not ours to ship. A score of 1 is the optimum, found
by search; the authors divided by the best of their own runs, which gives higher scores."""

_VELOCITIES = np.arange(-physics.TOP_SPEED, physics.TOP_SPEED + 1, physics.THRUST)
_SPEEDS = len(_VELOCITIES)
_BITS = 63  # In a word of a bit set; the sign is left alone.


def water(
    methods: Iterable[str] = tuple(_LEARNERS),
    runs: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    paper: bool = False,
) -> Experiment:
    """The ten WaterWorld tasks, learned together. The runs take maps 1 to 10 in turn."""
    from rewardspec.agents.deep.settings import BEFORE_VERSION_4, deep_settings

    chosen = chosen_methods(methods, _LEARNERS)
    runs, steps = runs or (30 if paper else 3), steps or (2_000_000 if paper else 250_000)
    every = min(1000 if paper else steps, math.ceil(steps / _EVALUATIONS))
    run = TrainingRun(_world(1), (), None, "deep-qrm", steps, _GAMMA)

    def job(method: str, numbers: Sequence[int], settings: Mapping[str, Any]) -> Job:
        batch = [Run(_TITLE, method, seed + number) for number in numbers]
        maps = [number % _MAPS + 1 for number in numbers]
        parts = [job(method, [number], settings) for number in numbers] if len(numbers) > 1 else []
        work = partial(_train, batch, maps, steps, every, settings)
        return Job(batch, work, has_checkpoints=True, parts=parts)

    def experiment(settings: Mapping[str, Any], unnamed: Collection[str]) -> Experiment:
        learner = asdict(deep_settings(run, settings))
        learner = {name: value for name, value in learner.items() if name not in unnamed}
        return Experiment(
            "water",
            {"methods": chosen, "runs": runs, "steps": steps, "seed": seed, "learner": learner},
            [Panel(_TITLE, legend={method: _LEGEND[method] for method in chosen})],
            [job(method, range(runs), settings) for method in chosen],
            f"Runs of {', '.join(chosen)}: {runs} × {steps:,} steps, evaluated every {every:,}.\n"
            f"{_PAPERS_DESIGN if paper else _OWN_DESIGN}\n{_ALWAYS}",
        )

    preset = {"preset": "paper"} if paper else {}
    earlier = experiment(preset or BEFORE_VERSION_4, [*BEFORE_VERSION_4, "start_from"])
    return replace(experiment(preset, ["start_from"]), earlier=[earlier])


def _train(
    runs: Sequence[Run],
    maps: Sequence[int],
    steps: int,
    evaluate_every: int,
    settings: Mapping[str, Any],
    checkpoints: Path,
) -> list[Curve]:
    """Runs of one method, as one batch."""
    from rewardspec.agents.deep.learn import learn_together

    method, tasks = runs[0].method, tuple(water_tasks())
    shaping = Shaping(_GAMMA) if method.endswith(SHAPED) else None
    shared = _world(maps[0]), tasks, None, _LEARNERS[method], steps, _GAMMA, shaping
    agents = learn_together(
        [TrainingRun(*shared, run.seed, evaluate_every) for run in runs],
        *(_world(number).unwrapped.dynamics.start for number in maps),
        checkpoint=checkpoints / f"batch-of-{len(runs)}.safetensors",
        **settings,
    )
    curves = []
    for number, (evaluated, returns) in zip(maps, (agent.curve for agent in agents), strict=True):
        solved = {"tasks_solved": int(np.count_nonzero(returns[-1]))}
        curves.append(Curve(evaluated, (returns / _optima(number)).mean(axis=1), solved))
    return curves


def _world(number: int) -> Any:
    return gym.make("rewardspec/Water-v0", max_episode_steps=_EPISODE, map=number)


@cache
def _optima(number: int) -> Any:
    """The best return on each task of a map. A reward of 1 on step T is worth γ^(T − 1)."""
    fewest = fewest_steps(_world(number).unwrapped.dynamics, water_tasks(), _EPISODE)
    return _GAMMA ** (np.array(fewest) - 1)


def fewest_steps(world: Dynamics, tasks: Sequence[RewardMachine], limit: int) -> list[int | None]:
    """For each task, the earliest step on which it can pay; `None` if that is past the limit.

    The search is breadth first. The balls ignore the agent, so their places depend on the time
    alone. The agent stays on whole-numbered points, with one of seven velocities along each axis.
    That leaves 2,800² states at each time, and each has a bit set of the machine states that can
    be reached in it.

    The tasks must ignore a step on which nothing is touched, as those of `water_tasks` do.
    """
    states = TaskStates(tasks)
    moves, labels = states.moves_of(world.labels), list(map(physics.label_of, _sets_of_balls()))
    next_state, pays = moves.next[labels], moves.reward[labels] > 0

    along = _moves_along_axes()
    reached = np.zeros((along.shape[1], along.shape[1], -(-(states.end + 1) // _BITS)), np.int64)
    following = reached.copy()
    x, y = (int(place) * _SPEEDS + _SPEEDS // 2 for place in world.start.position[0])
    reached[x, y] = _as_bits(states.starts, reached.shape[-1])

    spread = compiled(_spread)
    fewest: list[int | None] = [None] * len(tasks)
    bodies, touching = world.start, _touching(world.start)
    # A contact made by one step is the label of the next, so the first that can pay is step 2.
    for step in range(2, limit + 1):
        bodies, _ = physics.advance(bodies, 0)
        touched, touching = touching, _touching(bodies)
        still_open = [state for state, task in enumerate(states.task) if fewest[task] is None]
        if not still_open:
            break
        wanted, paid = _as_bits(still_open, reached.shape[-1]), np.zeros((states.end + 1), bool)
        spread(reached, following, wanted, along, touched, touching, next_state, pays, paid)
        reached, following = following, reached
        for task in states.task[paid[:-1]]:
            fewest[task] = step
    return fewest


def _sets_of_balls() -> NDArray[np.bool_]:
    """Row n tells which balls the bits of n stand for."""
    balls = len(physics.BALL_COLOURS)
    return (np.arange(2**balls)[:, None] >> np.arange(balls) & 1).astype(bool)


def _moves_along_axes() -> NDArray[np.int64]:
    """`[axis, state, action]`: the next state along that axis, as place × 7 + velocity."""
    places, speeds = np.divmod(np.arange(physics.SIZE * _SPEEDS)[:, None], _SPEEDS)
    pushed = _VELOCITIES[speeds] + physics.PUSHES.T[:, None]
    places, velocities = physics.glide(places, pushed.clip(_VELOCITIES[0], _VELOCITIES[-1]))
    return np.asarray(np.rint(places) * _SPEEDS + _VELOCITIES.searchsorted(velocities), np.int64)


def _touching(bodies: physics.Bodies) -> NDArray[np.int16]:
    """`[x, y]`: as bits, the balls that an agent there would touch."""
    touching = np.zeros((physics.SIZE, physics.SIZE), np.int16)
    for bit, ball in enumerate(bodies.position[1:]):
        near = (
            np.flatnonzero(abs(np.arange(physics.SIZE) - at) <= 3 * physics.RADIUS) for at in ball
        )
        places = np.stack(np.meshgrid(*near), axis=-1).reshape(-1, 2)
        touching[*places[physics.in_contact(places.astype(np.float32), ball)].T] |= 1 << bit
    return touching


def _as_bits(states: Any, words: int) -> NDArray[np.int64]:
    bits, (word, bit) = np.zeros(words, np.int64), np.divmod(states, _BITS)
    np.bitwise_or.at(bits, word, 1 << bit.astype(np.int64))
    return bits


@kernel
def _spread(
    reached: Any,
    following: Any,
    wanted: Any,
    along: Any,
    touched: Any,
    touching: Any,
    next_state: Any,
    pays: Any,
    paid: Any,
) -> None:
    """Move the wanted bits of `reached`, which is left empty, one step on by every action."""
    for x, y, word in np.ndindex(reached.shape):
        bits = reached[x, y, word]
        if not bits:
            continue
        bits, reached[x, y, word] = bits & wanted[word], 0
        before = touched[x // _SPEEDS, y // _SPEEDS]
        for action in range(along.shape[2] if bits else 0):
            next_x, next_y = along[0, x, action], along[1, y, action]
            balls = touching[next_x // _SPEEDS, next_y // _SPEEDS] & ~before
            if not balls:
                following[next_x, next_y, word] |= bits
                continue
            for bit in range(_BITS):
                if bits >> bit & 1:
                    state = word * _BITS + bit
                    paid[state] |= pays[balls, state]
                    next_word, next_bit = divmod(next_state[balls, state], _BITS)
                    following[next_x, next_y, next_word] |= 1 << next_bit
