"""The deep learners' defaults on eight problems and WaterWorld, beside Stable-Baselines3.

    pip install ".[deep,sb3,mujoco]" minigrid
    taskset -c 0 python benchmarks/deep_targets.py [PROBLEM ...] [--seeds 0 1 2]

`rs.train` is given the discount and nothing else, but for margin shaping on HalfCheetah. A result
is that of the last network, on episodes that training never saw.

The peer is DQN or SAC with our counterfactual buffer and the same shaping. Both are evaluated 20
times in a run, and the time to the first evaluation that reaches the target is compared, with
compiling and without evaluating. The peer is stopped once it has taken `--patience` times as long
as we did, which shows as ">".
"""

import argparse
import math
import time
import warnings
from statistics import median

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from deep_problems import for_tuning, reported

import rewardspec as rs
from rewardspec.agents.run import TrainingRun
from rewardspec.evaluation.rollouts import BareRollouts
from rewardspec.experiments.papers import water
from rewardspec.sb3 import CounterfactualReplayBuffer

EVALUATIONS = 20
PEER = {"batch_size": 128, "learning_starts": 1000, "train_freq": 4, "learning_rate": 1e-3}
PEER_DQN = {"target_update_interval": 250, "exploration_fraction": 0.2}


class Watch:
    """CPU time without that of the evaluations, and when the first of them reached the target."""

    def __init__(self, problem):
        self.problem, self.start, self.reached = problem, time.process_time(), math.inf
        self.by_return = problem.reach > 1

    def seconds(self):
        return time.process_time() - self.start

    def look(self, measure):
        """`measure` takes a number of episodes."""
        if self.reached == math.inf:
            before = self.seconds()
            if measure(2 if self.by_return else 10) >= self.problem.reach:
                self.reached = before
            self.start += self.seconds() - before

    def figure(self, result):
        return result.mean_return if self.by_return else result.success


def ours(problem, seed):
    """The last network's result, the seconds in all, and the seconds to the target."""
    (env, labels), watch = problem.make(), Watch(problem)

    def evaluate(run, act, settings):
        rollouts = BareRollouts(run.env, run.tasks, run.labeller, 1000)
        watch.look(lambda count: rollouts.scores(act, 1, 7, count)[not watch.by_return][0])
        return [0], [0]

    # The curve's own evaluations are discounted, and cannot be left out of the time.
    TrainingRun.evaluate = evaluate
    agent = rs.train(
        env,
        problem.task,
        labels,
        method="deep-qrm",
        steps=problem.steps,
        gamma=problem.gamma,
        shaping=problem.shaping,
        seed=seed,
        report=lambda point: None,
    )
    seconds, episodes = watch.seconds(), 10 if watch.by_return else 100
    result = rs.evaluate(env, agent, labels, episodes=episodes, seed=1000 + seed)
    return watch.figure(result), seconds, watch.reached


def peer(problem, seed, most_seconds):
    """The seconds to the target; infinite if that was not reached within the steps or the time."""

    def wrapped(shaping=None):
        env, labels = problem.make()
        return rs.wrap(env, problem.task, labels, shaping=shaping)

    env, for_evaluation, watch = wrapped(problem.shaping), wrapped(), Watch(problem)
    is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
    model = (sb3.DQN if is_discrete else sb3.SAC)(
        "MultiInputPolicy",
        env,
        gamma=problem.gamma,
        buffer_size=problem.steps,
        replay_buffer_class=CounterfactualReplayBuffer,
        policy_kwargs={"net_arch": [256, 256]},
        seed=seed,
        **PEER | (PEER_DQN if is_discrete else {}),
    )

    def measure(episodes):
        return watch.figure(rs.evaluate(for_evaluation, model, episodes=episodes, seed=7))

    def goes_on(*_):
        if model.num_timesteps % (problem.steps // EVALUATIONS) == 0:
            watch.look(measure)
        return watch.reached == math.inf and watch.seconds() < most_seconds

    model.learn(problem.steps, goes_on)
    return watch.reached, watch.seconds()


def compare(name, problem, seeds, patience):
    rows = []
    for seed in seeds:
        result, seconds, reached = ours(problem, seed)
        theirs, spent = peer(problem, seed, patience * min(reached, seconds))
        rows.append((result, seconds, reached, spent))
        shown = f"{theirs:.0f}" if theirs < math.inf else f">{spent:.0f}"
        print(
            f"{name}, seed {seed}: {result:.4g} in {seconds:.0f} s; "
            f"to {problem.reach:g}: {reached:.0f} s, the peer {shown} s",
            flush=True,
        )
    result, seconds = (median(row[column] for row in rows) for column in (0, 1))
    ratio = median(reached / spent for *_, reached, spent in rows)
    print(f"{name}: {result:.4g} in {seconds:.0f} s; at most {ratio:.2f} of the peer's time")


def water_world(seeds):
    """Each seed has a map of its own. Map 0 served for tuning."""
    rows = []
    for seed in seeds:
        env, start = gym.make("rewardspec/Water-v0", map=seed + 1), time.process_time()
        settings = {"steps": 250_000, "evaluate_every": 250_000, "seed": seed, "optimum": False}
        curve = rs.train(env, rs.worlds.water_tasks(), method="deep-qrm", **settings).curve
        seconds = time.process_time() - start
        rows.append(
            (curve.success.sum(), np.mean(curve.returns / water._optima(seed + 1)), seconds)
        )
        print("water, seed {}: {:.0f} tasks, a score of {:.2f} in {:.0f} s".format(seed, *rows[-1]))
    print("water: {:.0f} tasks, a score of {:.2f} in {:.0f} s".format(*np.median(rows, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=[*reported(), "water"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--patience", type=float, default=2.05)
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", rs.RewardWarning)
    for name in options.problems:
        if name == "water":
            water_world(options.seeds)
        else:
            compare(name, (reported() | for_tuning())[name], options.seeds, options.patience)
