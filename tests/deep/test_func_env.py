"""A user's `FuncEnv`: when it is compiled whole, and that this changes speed and not results."""

import warnings

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from support.deep import ENDS, QUICK, Corridor, Ledge, assert_learned, exact_q

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

TOUR = rs.compile("F(left & F right)", pay="once")
TINY = {"method": "deep-qrm", "steps": 30, "hidden": (4,), "warm_up": 100, "max_episode_steps": 9}


@pytest.fixture
def calls(monkeypatch):
    """The actions that go through `env.step`."""
    calls, step = [], FunctionalJaxEnv.step
    monkeypatch.setattr(FunctionalJaxEnv, "step", lambda *a: calls.append(a[1]) or step(*a))
    return calls


def test_seeds_train_together_with_chance_and_termination(calls):
    env = gym.wrappers.TimeLimit(FunctionalJaxEnv(Ledge({"cliff": True})), 40)
    settings = QUICK | {"max_episode_steps": None, "evaluate_every": 2500, "evaluate_episodes": 400}
    task = TOUR + rs.compile("right", "pltl", value=0.2)
    agents = rs.train(env, task, method="deep-qrm", seed=[0, 1, 2], **settings)
    assert not calls
    optimum = exact_q(task, slip=0.3, cliff=True)[1:4, 0].max(axis=1).mean()
    for agent in agents:
        assert_learned(agent, slip=0.3, tolerance=0.08, cliff=True)
        assert agent.curve.returns[-1, 0] == pytest.approx(optimum, abs=0.03)
    assert len({agent.value(2, 0) for agent in agents}) == 3


def test_comparisons_function_values_and_a_potential_are_traced(calls):
    def extra(cell, q):
        return 0.2 * cell - 0.5 * q

    task = TOUR + rs.compile("true", value=lambda e: -0.1 * e.next_obs)
    compared = rs.compile("F(x < 1 & F x > 3)", pay="once") + rs.compile("F x > 300", pay="once")
    labels = ENDS | {"x": lambda e: jnp.uint8(e.next_obs)}
    shaping = rs.Shaping(0.9, extra=extra)
    agent = rs.train(Ledge(), [task, compared], labels, method="deep-qrm", shaping=shaping, **QUICK)
    assert not calls and agent.never_true == ("x > 300",)
    best = exact_q(TOUR, slip=0.3)[2, 0].max()
    assert agent.value(2, 0, task=1) + extra(2, 0) == pytest.approx(best, abs=0.1)
    agent.tasks = agent.tasks[:1]
    assert_learned(agent, slip=0.3, tolerance=0.08, extra=extra)


def test_a_seed_learns_the_same_alone_and_in_a_batch():
    settings = TINY | {"steps": 200, "warm_up": 20}
    alone, (_, together) = (rs.train(Ledge(), TOUR, seed=s, **settings) for s in (7, [3, 7]))
    assert alone.value(2, 0) == pytest.approx(together.value(2, 0), abs=1e-5)


class Remembering:
    previous = 2

    def __call__(self, e):
        label, self.previous = {"left": self.previous == 0, "right": e.next_obs == 4}, e.next_obs
        return label


def impure_labels(env):
    random, log = np.random.default_rng(0), []
    return {
        "branches": lambda e: {"left"} if e.next_obs == 0 else set(),
        "names": lambda e: {"left"},
        "reads the environment": ENDS | {"left": lambda e: e.next_obs + env.env.state == 0},
        "reads a wrapper": ENDS | {"left": lambda e: e.next_obs < env._elapsed_steps},
        "draws": ENDS | {"left": lambda e: (e.next_obs == 0) & (random.random() < 0.9)},
        "remembers": Remembering(),
        "logs": ENDS | {"left": lambda e: log.append(e.obs) or e.next_obs == 0},
    }


@pytest.mark.parametrize("fault", impure_labels(None))
def test_labels_that_tracing_would_freeze_go_through_step(fault, calls):
    env = gym.wrappers.TimeLimit(FunctionalJaxEnv(Ledge()), 50)
    env.reset(seed=0)
    with pytest.warns(rs.RewardWarning, match="goes through env.step"):
        rs.train(env, TOUR, impure_labels(env)[fault], **TINY)
    assert len(calls) == 30


def test_a_wrapper_or_an_overridden_step_is_never_bypassed(calls):
    class Sticky(FunctionalJaxEnv):
        def step(self, action):
            return super().step(1)

    for env in (gym.Wrapper(FunctionalJaxEnv(Ledge())), Sticky(Ledge())):
        calls.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            agents = rs.train(env, TOUR, ENDS, seed=range(2), **TINY)
        assert (len(agents), len(calls)) == (2, 60)
        assert not any("env.step" in str(warning.message) for warning in caught)
    with pytest.raises(rs.SpecError, match="cannot share a checkpoint"):
        rs.train(env, TOUR, ENDS, seed=range(2), checkpoint="never written", **TINY)


def test_a_func_env_that_an_environment_merely_uses_is_not_compiled():
    env = Corridor()
    env.func_env = Ledge()
    rs.train(env, TOUR, ENDS, **TINY)
    assert env.calls == 30


def test_an_index_that_jax_would_clamp_is_reported():
    with pytest.raises(rs.SpecError, match="raised IndexError"):
        labels = {"x": lambda e: e.next_obs[99]}
        rs.train(gym.make("rewardspec/Water-v0"), rs.compile("F x > 0"), labels, **TINY)


def test_fractions_in_a_space_of_integers_go_through_step(calls):
    env = Ledge({"observation_space": gym.spaces.Box(0, 1, (), np.uint8)})
    env.observation = lambda state, rng: state / 4
    with pytest.warns(rs.RewardWarning, match="its space says uint8"):
        rs.train(env, TOUR, **TINY)
    assert len(calls) == 30


class Keyed(Ledge):
    """It carries its own random key."""

    def initial(self, rng, params=None):
        return {"cell": 2, "key": jax.random.key(rng[1])}

    def transition(self, state, action, rng, params=None):
        now, later = jax.random.split(state["key"])
        return {"cell": super().transition(state["cell"], action, now), "key": later}

    def observation(self, state, rng, params=None):
        return state["cell"]

    def terminal(self, state, rng, params=None):
        return False

    def transition_info(self, state, action, next_state, params=None):
        return {}


def test_a_batch_resumes_exactly_and_only_in_its_own_world(tmp_path):
    def interrupt(done, _):
        if done > 25:
            raise KeyboardInterrupt

    def train(env, **more):
        settings = TINY | {"steps": 50, "warm_up": 5, "seed": [0, 1]} | more
        return [agent.value(2, 0) for agent in rs.train(env, TOUR, ENDS, **settings)]

    with pytest.raises(KeyboardInterrupt):
        train(Keyed(), checkpoint=tmp_path / "run", progress=interrupt)
    usual = train(Keyed())
    # JAX's default generator changes neither what is learned nor what a checkpoint means.
    with jax.default_prng_impl("rbg"):
        assert train(Keyed(), checkpoint=tmp_path / "run") == usual
    with pytest.raises(rs.SpecError, match='func_env: "Keyed" there, "Ledge" now'):
        train(Ledge(), checkpoint=tmp_path / "run")


def test_what_has_changed_since_the_last_run_is_compiled_afresh():
    env, goal = Ledge(), [9]
    labels = {"there": lambda e: e.next_obs == goal[0]}
    task, settings = rs.compile("F there", pay="once"), TINY | {"steps": 90}
    assert rs.train(env, task, labels, **settings).never_true == ("there",)
    goal[0] = 2
    assert rs.train(env, task, labels, **settings).never_true == ()


@pytest.mark.parametrize(
    ("formula", "value", "label"),
    [
        ("F x > 9", 1.0, lambda e: jnp.sqrt(e.next_obs - 2.0)),
        ("F x & G F !x", 1.0, lambda e: e.next_obs),
        ("x", lambda e: 1 / (e.next_obs - 2.0), lambda e: e.next_obs >= 0),
    ],
)
def test_a_value_that_python_would_refuse_is_not_learned_from(formula, value, label):
    task = rs.compile(formula, value=value)
    for env in (Ledge(), gym.Wrapper(FunctionalJaxEnv(Ledge()))):
        with pytest.raises(rs.SpecError, match=r"NaN|nan|true or false|finite"):
            rs.train(env, task, {"x": label}, **TINY | {"steps": 90})
