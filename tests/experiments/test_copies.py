"""Each run has its own copy of the problem, which acts as the user's objects do or is refused."""

import pickle
import sys
import threading
from functools import partial
from types import ModuleType

import cloudpickle
import gymnasium as gym
import pytest
from gymnasium.utils import EzPickle
from support.corridor import GOAL, ONE_RUN, Corridor, at, final

import rewardspec as rs
from rewardspec.experiments import runner

pytestmark = pytest.mark.usefixtures("scratch_folder_without_plots")
sweep = partial(rs.sweep, **ONE_RUN)


@pytest.fixture(params=["here", "in a worker"])
def anywhere(request, monkeypatch):
    if request.param == "in a worker":
        request.getfixturevalue("in_a_worker")


@pytest.fixture
def in_a_worker(monkeypatch):
    def sent(calls, _workers):
        return (pickle.loads(cloudpickle.dumps(call))() for call in calls)

    monkeypatch.setattr(runner, "on_cores", sent)


class Simulator:
    def __init__(self):
        self.handle, self.stride, self.length = threading.Lock(), 1, 16


class Rebuilt(Corridor, EzPickle):
    def __init__(self):
        Corridor.__init__(self)
        EzPickle.__init__(self)
        self.simulator = Simulator()

    def step(self, action):
        self.place[0] += (self.simulator.stride - 1) * (action == 1)
        return super().step(action)


class Holding:
    def __init__(self, env):
        self.env, self.lock = env, None

    def __call__(self, e):
        return self.env.unwrapped.place[0] == 4


@pytest.mark.usefixtures("anywhere")
def test_an_ezpickle_environment_is_swept_as_it_was_changed():
    env = gym.wrappers.TimeLimit(Rebuilt(), 50)
    before = sweep(env, GOAL, at(4))
    env.unwrapped.stride = 2
    after = sweep(env, GOAL, at(4))
    assert (final(before), final(after)) == pytest.approx((0.9**3, 0.9))


@pytest.mark.parametrize(("name", "value"), [("stride", 2), ("length", 99)])
def test_a_change_that_cannot_be_copied_is_refused_and_a_maker_mends_it(name, value):
    def make():
        env = Rebuilt()
        setattr(env.simulator, name, value)
        return env

    with pytest.raises(rs.SpecError, match=r"after construction\. Pass a function"):
        sweep(make(), GOAL, at(4))
    assert final(sweep(make, GOAL, at(4))) == pytest.approx(0.9 if name == "stride" else 0.9**3)


@pytest.mark.usefixtures("anywhere")
def test_functions_that_read_the_users_environment_see_the_run():
    env = gym.wrappers.TimeLimit(Corridor(), 50)

    def cell():
        return env.unwrapped.place.item()

    task = rs.compile("F(near & F goal)", pay="once", value=lambda e: cell())
    results = sweep(env, task, {"near": Holding(env), "goal": lambda e: cell() == 12})
    assert final(results) == pytest.approx(12 * 0.9**11)
    assert (cell(), env._elapsed_steps) == (0, None)


def test_a_label_that_holds_a_part_of_the_environment_is_refused():
    env = Corridor()
    place = env.place
    with pytest.raises(rs.SpecError, match="'goal' does not act as on yours"):
        sweep(env, GOAL, {"goal": lambda e: place[0] == 2})


@pytest.mark.parametrize("cell", [2, 12], ids=["met at random", "out of reach"])
def test_a_label_that_reads_a_modules_environment_is_right_or_refused(cell, monkeypatch, request):
    module = ModuleType("users_labels")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.env = Corridor()
    exec(f"def goal(e): return env.place[0] == {cell}", vars(module))
    problem = module.env, GOAL, {"goal": module.goal}
    assert final(sweep(*problem, out="here")) == pytest.approx(0.9 ** (cell - 1), abs=1e-6)
    request.getfixturevalue("in_a_worker")
    with pytest.raises(rs.SpecError, match="In a worker, the label 'goal'"):
        sweep(*problem, out="there")


@pytest.mark.usefixtures("in_a_worker")
def test_a_label_may_read_constants_of_a_modules_environment(monkeypatch):
    module = ModuleType("users_labels")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.env = Corridor(13)
    exec("def goal(e): return e.next_obs == env.last", vars(module))
    assert final(sweep(module.env, GOAL, {"goal": module.goal})) == pytest.approx(0.9**11, abs=1e-6)


@pytest.mark.parametrize("env", [Corridor(), Corridor])
def test_an_objects_state_does_not_leak_from_run_to_run(env):
    class Tiring:
        def __init__(self):
            self.calls, self.lock = [], threading.Lock()

        def __call__(self, e):
            self.calls.append(e.action)
            return e.next_obs == 2 and len(self.calls) < 1_000

    label = Tiring()
    curves = sweep(env, GOAL, {"goal": label}, runs=3).curves.values()
    assert [curve.y[-1] for curve in curves] == pytest.approx([0.9] * 3)
    assert not label.calls
