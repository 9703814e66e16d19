from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from gymnasium import spaces
from support.deep import ENDS, QUICK, Corridor, assert_learned, parts_for

import rewardspec as rs
from rewardspec.agents.deep.dqn import Descent, DoubleDQN, TrainState
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learn import train_with
from rewardspec.agents.deep.networks import QFunction, Readout
from rewardspec.agents.deep.replay import Batch, Frame, Replay, StoredStep
from rewardspec.agents.deep.stepped import SteppedLoop
from rewardspec.worlds import water_tasks
from rewardspec.worlds.water import WaterWorld

TOUR = rs.compile("F(left & F right)", pay="once")


def learner_of(*arguments, **settings):
    return parts_for(*arguments, **settings)[2]


def test_the_papers_preset_is_77_networks_of_six_layers():
    network = learner_of(WaterWorld(), water_tasks(), preset="paper").algorithm.policy.network
    weights = [shape for shape, _ in network.shapes]
    assert weights == [(77, 52, 64), *[(77, 64, 64)] * 4, (77, 64, 5)]


def test_the_next_states_online_network_picks_and_its_target_network_values():
    algorithm = learner_of(Corridor(), [TOUR], ENDS, preset="paper", hidden=()).algorithm

    def constant(outputs):
        return [(jnp.zeros((2, 5, 2)), jnp.array(outputs)[:, None])]

    networks = TrainState(constant([[1.0, 0], [0, 1]]), constant([[10.0, 20], [40, 30]]), None, 0)
    features, after = jnp.zeros((2, 5)), jnp.array([[1, 2], [0, 1]])
    batch = Batch(features, None, features, None, jnp.array([[0.0, 1], [2, 3]]), after, after == 2)
    targets = jax.jit(algorithm.targets)(networks, batch._replace(gamma=0.9))
    assert targets == pytest.approx(np.array([[27, 1], [11, 30]]))


def test_the_range_of_returns_follows_the_rewards():
    def bounds(task, **more):
        return learner_of(Corridor(), [task], ENDS, **more).algorithm.policy.readout.bounds

    both = rs.compile("right", "pltl", value=2) + rs.compile("left", "pltl", value=-1)
    assert np.array(bounds(both))[:, 0] == pytest.approx([-10, 30])
    assert bounds(TOUR, shaping=rs.Shaping(0.9)).low[:2] == pytest.approx((1, 1))
    assert bounds(rs.compile("right", "pltl", value=lambda e: 1)) is None


def test_steps_are_drawn_in_proportion_to_their_priorities():
    learner = learner_of(Corridor(), [TOUR], ENDS, steps=256, prioritised=True)
    places, errors = jnp.array([3, 130, 200]), np.array([1.0, 4.0, 16.0])
    empty = learner.begin(jax.random.key(0)).buffer
    priorities = learner.replay.reprioritise(empty, places, jnp.array(errors)).priorities
    drawn, weights = jax.jit(lambda key: priorities.draw(key, 5000, 0.5))(jax.random.key(0))
    chances = errors**0.6 / (errors**0.6).sum()
    assert np.bincount(drawn)[places] / 5000 == pytest.approx(chances, abs=0.02)
    assert np.unique(weights)[::-1] == pytest.approx((chances / chances[0]) ** -0.7, rel=1e-4)


@pytest.mark.parametrize("prioritised", [False, True])
@pytest.mark.parametrize("longest_episode", [1, 3, 40])
def test_a_buffer_replays_its_latest_steps_whole_and_never_across_a_reset(
    longest_episode, prioritised
):
    env = Corridor()
    env.observation_space = spaces.Box(0, 1, ())
    learner = learner_of(env, [TOUR], ENDS, buffer_size=16, prioritised=prioritised)
    add, sample = jax.jit(learner.replay.add), jax.jit(learner.replay.sample, static_argnums=2)
    buffer, random = learner.begin(jax.random.key(0)).buffer, np.random.default_rng(0)
    steps, obs, none, label = [], 0, np.zeros(0), np.zeros(1, np.uint8)
    for number in range(70):
        is_first = not number or random.random() < 1 / longest_episode
        steps.append((obs + is_first, number, obs + is_first + 1))
        obs, (before, after) = (
            steps[-1][2],
            (Frame([np.float32([x])], none) for x in steps[-1][::2]),
        )
        buffer = add(buffer, StoredStep(before, number, after, 0, label, none, False, is_first))
        batch = sample(buffer, jax.random.key(number), 400, 0.0)[1]
        drawn = np.column_stack([batch.features, batch.action, batch.next_features]).tolist()
        # There is room for 20 observations.
        assert set(map(tuple, drawn)) == {step for step in steps[-16:] if step[0] > obs - 20}


def test_a_step_takes_the_room_of_one_observation_whatever_the_machine():
    def bytes_a_step(task):
        env = Corridor()
        env.observation_space = spaces.Box(0, 255, (20, 20, 3), np.uint8)
        buffer = jax.eval_shape(learner_of(env, [task], ENDS).begin, jax.random.key(0)).buffer
        return sum(array.size * array.dtype.itemsize for array in jax.tree.leaves(buffer)) / 1000

    deadline = rs.compile("F[<=200](left & F right)", pay="once")
    assert bytes_a_step(TOUR) == bytes_a_step(deadline) < 1.15 * 20 * 20 * 3


def test_the_papers_dqn_shares_nothing_between_tasks():
    learner = learner_of(Corridor(), [TOUR] * 2, ENDS, "dqn", preset="paper", warm_up=0)
    before, second = jax.jit(learner.begin)(jax.random.key(0)), learner.states.starts[1]
    frame, none = Frame([np.array([2])], np.zeros(0)), np.zeros(0)
    step = StoredStep(frame, 1, frame, second, np.ones(1, np.uint8), none, False, True)
    steps = jax.tree.map(lambda part: np.array([part]), step)
    after = jax.jit(learner.learn)(before, steps, jax.random.key(1), 1)
    changed = jax.tree.map(lambda a, b: (a != b).reshape(2, -1).any(axis=1), before, after)
    assert np.any(jax.tree.leaves(changed), axis=0).tolist() == [False, True]
    assert after.networks.updates.tolist() == after.buffer.added.tolist() == [0, 1]


@dataclass(frozen=True)
class Linear:
    def begin(self, key):
        return {"weights": jnp.zeros((5, 2, 2))}

    def outputs(self, parameters, features, states=None):
        outputs = jnp.einsum("bf,fsa->bsa", features, parameters["weights"])
        return outputs if states is None else outputs[jnp.arange(len(states)), states, None]


class GradientDescent(Descent):
    def optimiser(self, progress):
        return optax.sgd(1.0)


class Newest(Replay):
    def sample(self, buffer, key, count, progress):
        return super().sample(buffer._replace(live=jnp.minimum(buffer.live, 200)), key, count, 0)


def test_the_network_the_algorithm_and_the_buffer_can_each_be_replaced():
    run, settings, usual = parts_for(Corridor(), [TOUR], ENDS, **QUICK)
    descent = GradientDescent(**vars(usual.algorithm.descent))
    algorithm = DoubleDQN(QFunction(Linear(), Readout(None)), descent)
    learner = replace(usual, algorithm=algorithm, replay=Newest(**vars(usual.replay)), encoder=None)
    (agent,) = train_with(learner, SteppedLoop(learner, run, settings), [run], settings)
    assert_learned(agent, slip=0, tolerance=0.02)


def test_features_of_a_nested_observation():
    box = spaces.Box(np.float32([-4, -np.inf]), np.float32([2, np.inf]))
    pair = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 2])])
    with pytest.warns(rs.RewardWarning, match=r"obs\['c'\], which is text"):
        features = Features.of(spaces.Dict(a=box, b=pair, c=spaces.Text(9)))
    obs = {"c": "go", "b": (1, [0, 1]), "a": [2, 7]}
    assert features.encode(features.read(obs)).tolist() == [0.5, 7, 0, 0, 1, 1, 0, 0, 1]
    for wrong in (obs | {"a": [np.nan, 0]}, obs | {"b": (2, [0, 1])}, {"observation": obs}, 3):
        with pytest.raises(rs.SpecError, match="not in the observation space"):
            features.read(wrong)


def test_an_observation_that_its_dtype_would_change_is_noticed():
    features = Features.of(spaces.Box(0, 255, (2,), np.uint8))
    assert features.read([3.0, 255])[0].dtype == np.uint8
    for wrong in ([0.5, 1], [256, 1]):
        with pytest.raises(rs.SpecError, match="dtype"):
            features.read(wrong)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learningrate": 0.1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": 0}, "above 0"),
        ({"hidden": 64}, r"as in \(64, 64\)"),
        ({"network": "one"}, "'shared' or 'separate'"),
        ({"batch_size": 0}, "whole number"),
        ({"checkpoint_every": 5}, "needs a file"),
        ({"steps": 10**9, "buffer_size": 10**9}, "Lower buffer_size"),
        ({"hidden": (10**6, 10**6)}, "Lower the widths"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_first_step(settings, message):
    env = Corridor()
    with pytest.raises(rs.Error, match=message):
        rs.train(env, TOUR, ENDS, method="deep-qrm", **{"steps": 10} | settings)
    assert env.calls == 0
