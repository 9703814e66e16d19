"""`action_mask=True`: no learner takes a masked action, or counts on one."""

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

GOAL = rs.compile("F goal", pay="once")
SMALL = {"hidden": (16,)}
METHODS = {name: {} for name in ("ql", "qrm", "crm", "lpopl", "hrm", "rmax")}
METHODS |= {"deep-qrm": SMALL | {"warm_up": 100}, "dqn": SMALL | {"warm_up": 100}}
METHODS |= {"universal": SMALL | {"updates": 50}}


class Lane(gym.Env):
    """Action 2 walks on to the goal in cell 3, and 1 stays. Action 0 would jump there.

    It is masked, unless the lane `opens` for it now and then. To take it otherwise is an error.
    """

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(3)

    def __init__(self, opens=0.0):
        self.opens = opens

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, self._info()

    def step(self, action):
        assert self.mask[action], "a masked action"
        self.at = (3, self.at, self.at + 1)[action]
        return self.at, 0.0, self.at == 3, False, self._info()

    def _info(self):
        self.mask = np.array([self.np_random.random() < self.opens, 1, 1], np.int8) * (self.at < 3)
        return {"action_mask": self.mask, "labels": {"goal": self.at == 3}}


def lane(opens=0.0):
    return gym.wrappers.TimeLimit(Lane(opens), 10)


@pytest.mark.parametrize("method", METHODS)
def test_in_acting_in_targets_and_after_loading(tmp_path, method):
    settings = {"method": method, "steps": 2500, "evaluate_every": 2500, **METHODS[method]}
    # With optimistic values, a masked action that entered a target would stay in it for ever.
    settings |= {"initial_q": 5.0} if method in ("ql", "qrm", "crm") else {}
    rs.train(lane(), GOAL, action_mask=True, **settings).save(tmp_path / "agent")
    agent = rs.load_agent(tmp_path / "agent")
    assert [agent.act(obs, 0) for obs in range(3)] == [2, 2, 2]
    assert agent.value(0, 0) == pytest.approx(0.81, abs=0.05)
    for env in (lane(), rs.wrap(lane(), GOAL)):
        assert rs.evaluate(env, agent, episodes=2).steps == 3
    assert agent.curve.success.tolist() == [[1]]


@pytest.mark.parametrize("method", ["qrm", "rmax", "deep-qrm"])
def test_a_mask_may_change_from_visit_to_visit(method):
    agent = rs.train(
        lane(0.3), GOAL, method=method, steps=2500, action_mask=True, **METHODS[method]
    )
    closed, opened = ({"action_mask": np.array([own, 1, 1])} for own in (0, 1))
    assert (agent.act(0, 0, info=closed), agent.act(0, 0, info=opened)) == (2, 0)
    assert agent.value(0, 0, info=closed) == pytest.approx(0.9 * (0.3 + 0.7 * 0.9), abs=0.04)
    assert rs.evaluate(lane(0.3), agent, episodes=20).success == 1


@pytest.mark.parametrize("method", ["deep-qrm", "universal"])
def test_each_row_of_a_vector_has_its_own_mask(method):
    vector = gym.vector.SyncVectorEnv([lambda: lane(0.3)] * 3)
    agent = rs.train(vector, GOAL, method=method, steps=2500, action_mask=True, **METHODS[method])
    assert rs.evaluate(lane(0.3), agent, episodes=5).success == 1


def test_with_a_guess_and_with_a_shield():
    stay, rule = rs.compile("FG goal", "ltl"), rs.compile("G(!goal -> WX WX goal) | G !goal")
    assert rs.wrap(lane(), stay).reset()[1]["action_mask"].tolist() == [0, 1, 1, 0, 1, 1]
    agent = rs.train(lane(), stay, steps=500, action_mask=True)
    assert rs.evaluate(rs.wrap(lane(), stay), agent, episodes=1).success == 1

    def predict(obs, action):
        return {"goal": action == 0 or obs + action == 4}

    agent = rs.train(lane(), GOAL, steps=500, action_mask=True, shield=rule, predict=predict)
    assert rs.evaluate(lane(), agent, episodes=1).steps == 3


def test_taxi_learns_without_one_wasted_action():
    env = gym.make(max(name for name in gym.registry if name.startswith("Taxi-v")))
    env = gym.wrappers.TransformReward(env, lambda reward: 1 / (reward != -10) and reward)
    task = rs.compile("true", value=0)
    agent = rs.train(env, task, steps=40_000, env_reward=1, gamma=0.99, action_mask=True)
    assert rs.evaluate(env, agent).mean_return > 7


def test_a_missing_or_malformed_mask_is_refused():
    class Altered(gym.Wrapper):
        def __init__(self, **info):
            super().__init__(lane())
            self.info = info

        def reset(self, **settings):
            return self.env.reset(**settings)[0], self.info

    for env, cause in [
        (Altered(), "This info has none"),
        (Altered(action_mask=[0, 0, 0]), "allows none"),
        (Altered(action_mask=[1, 2]), "each of the 3 actions"),
        (Altered(action_mask=[0, 1, 2]), "each of the 3 actions"),
        (gym.make("Pendulum-v1"), "Discrete"),
        (gym.vector.SyncVectorEnv([lane] * 2), "single environment"),
    ]:
        with pytest.raises(rs.SpecError, match=cause):
            rs.train(env, GOAL, steps=10, action_mask=True)
