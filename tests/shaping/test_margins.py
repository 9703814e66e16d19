import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support.rail import PLACE, Rail, X, slider

import rewardspec as rs
from rewardspec.shaping.margins import Margins

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

GAMMA = 0.9
MARGIN = rs.Shaping(GAMMA, kind="margin")
LAPS = [(0, 0, "!(x > 4)", 0), (0, 1, "x > 4", 0), (1, 1, "!(x < 2)", 0), (1, 0, "x < 2", 1)]
TASKS = {
    "sequence": rs.compile("F(x < 2 & F x > 4)", pay="once"),
    "choice": rs.compile("F(x = 0 | x >= 5)", pay="once"),
    "hazard": rs.compile("F(x <= 1 & F x = 5) & G x != 0", pay="once"),
    "laps": rs.from_edges(LAPS),
    "costs": rs.compile("F x > 5", pay="once", ends=True) + rs.compile("!F x > 5", value=-0.1),
}


def along(task, route, gamma=0.99):
    """Φ at each point of a route, plus what has been paid by then."""
    margins, q, paid, found = Margins(task, gamma), task.initial, 0.0, []
    for point in route:
        q, reward = task.step(q, point)
        paid += reward
        found.append(paid + margins.of(np.array([point[v] for v in margins.variables]), q))
    return np.array(found)


def at_start(formula, **values):
    return along(rs.compile(formula, pay="once"), [values]).item()


def walk(*corners):
    legs = map(np.linspace, corners, corners[1:])
    return [{"x": x} for leg in legs for x in leg[1:]]


@pytest.mark.parametrize(
    ("task", "route"),
    [
        ("F(x > 2 & F(x > 4 & F(x > 6 & F x > 10)))", walk(0, 10.01)),
        ("F(x < -3 & F(x > 50 & F x < 0))", walk(0, -3.01, 50.01, -0.01)),
        ("F x > 1 & F x < -1", walk(0.1, 1.01, -1.01)),
        ("F(x > 1 & F(x < -1 & F(x > 1 & F x < -1)))", walk(0, 1.01, -1.01, 1.01, -1.01)),
        ("F(x > 2 & F(x < 1 & F x > 2))", walk(0, 2.01, 0.99, 2.01)),
    ],
)
def test_it_rises_along_the_whole_route(task, route):
    assert (np.diff(along(rs.compile(task, pay="once"), route)) > 0).all()


def test_it_rises_lap_after_lap():
    assert (np.diff(along(TASKS["laps"], walk(3, 4.01, 1.99, 4.01, 1.99, 3))) > 0).all()


def test_a_conjunction_needs_both_and_a_choice_either():
    both, either = "F(x > 4 & y > 4)", "F(x > 4 | y > 4)"
    assert at_start(both, x=0, y=0) < at_start(both, x=3, y=0) < at_start(both, x=3, y=3)
    assert at_start(both, x=100, y=-8) < at_start(both, x=3, y=3)
    assert at_start(either, x=3.9, y=-100) > at_start(either, x=0, y=0)


def test_a_hazard_repels():
    rising = [at_start("F x > 4 & G y > 1", x=2, y=y) for y in (1.01, 1.2, 2, 9)]
    assert rising == sorted(set(rising))


def test_a_far_bound_leaves_the_guidance_as_it_is():
    free, bounded = (
        along(rs.compile(f"F(x > 2 & F x > 4){bound}", pay="once"), walk(0, 3.9))
        for bound in ("", " & G x < 1000")
    )
    assert np.ptp(bounded) > 0.8 * np.ptp(free)


def test_a_lost_life_is_no_progress():
    task = rs.compile("F x > 4 & !F(hit & X F hit)", pay="once")
    unhurt, hurt = (along(task, [{"x": 0, "hit": hit}]).item() for hit in (False, True))
    assert hurt < unhurt


@pytest.mark.parametrize("labels", [{"x > 4": lambda e: False}, lambda e: {"x > 4": False}])
def test_labels_that_give_only_truths_are_pointed_out(labels):
    env = rs.wrap(Rail(), rs.compile("F x > 4", pay="once"), labels, shaping=MARGIN)
    with pytest.warns(rs.RewardWarning, match="needs the number 'x'"):
        env.reset()
        env.step(0)


def test_the_unit_of_a_variable_does_not_matter():
    metres, millimetres = (
        along(
            rs.compile(f"F(x < {-unit} & F x > {2 * unit})", pay="once"),
            [{"x": unit * point["x"]} for point in walk(0, -1.1, 1.9)],
        )
        for unit in (1, 1000)
    )
    assert metres == pytest.approx(millimetres)


@pytest.mark.parametrize("name", TASKS)
def test_it_telescopes(name):
    task, random = TASKS[name], np.random.default_rng(0)
    margins, env = Margins(task, GAMMA), rs.wrap(Rail(), task, PLACE, shaping=MARGIN)
    for seed in range(10):
        env.reset(seed=seed)
        q, bonus, ended = task.initial, 0.0, False
        for step in range(25):
            obs, shaped, ended, _, _ = env.step(random.integers(2))
            q, reward = task.step(q, {"x": obs["observation"]})
            bonus += GAMMA**step * (shaped - reward)
            if ended:
                break
        last = 0 if ended else margins.of(np.array([obs["observation"]]), q)
        first = margins.of(np.array([3]), task.initial)
        assert bonus == pytest.approx(GAMMA ** (step + 1) * last - first)


@pytest.mark.parametrize("name", TASKS)
def test_the_exact_solver_finds_the_same_best_actions(name):
    """The shaped table is read off the wrapper, step by step."""
    task, world, table = TASKS[name], Rail(slip=0), {}
    env = rs.wrap(world, task, PLACE, shaping=MARGIN)

    def outcome(cell, q, target):
        """A slip is a step that stays, so the rail is made to go where it is told."""
        world.reset = lambda **_: (setattr(world, "s", cell), (cell, {}))[1]
        world.step = lambda _: (target, 0.0, False, False, {})
        env.reset()
        env.machine_state = q
        _, reward, ended, _, _ = env.step(0)
        return target * task.num_states + env.machine_state, reward, ended

    for cell, q in np.ndindex(7, task.num_states):
        table[cell * task.num_states + q] = {
            action: [(chance, *outcome(cell, q, target)) for chance, target, *_ in outcomes]
            for action, outcomes in Rail().P[cell].items()
        }
    plain = rs.solve(Rail(), task, PLACE, gamma=GAMMA).q_values
    shaped = rs.solve(table, gamma=GAMMA).q_values.reshape(plain.shape)
    live = [q for q in range(task.num_states) if q != task.terminal]
    assert np.diff(shaped[:, live]) == pytest.approx(np.diff(plain[:, live]), abs=1e-8)
    assert np.ptp((shaped - plain)[:, live, 0], axis=0).min() > 0.01


@pytest.mark.parametrize("method", ["ql", "qrm", "lpopl", "crm"])
def test_a_table_learns_the_unshaped_values(method):
    task, settings = TASKS["sequence"], {"method": method, "max_episode_steps": 30}
    agent = rs.train(Rail(slip=0), task, PLACE, steps=3000, shaping=MARGIN, **settings)
    assert agent.value(3, task.initial) == pytest.approx(GAMMA**5)


SWING = rs.compile("F(x < -0.3 & F x > 0.3)", pay="once")


def single_episode(seed, actions):
    env = rs.wrap(slider(), SWING, X, shaping=MARGIN)
    seen, rewards = [env.reset(seed=seed)[0]["observation"]], []
    for action in actions:
        obs, reward, *ending, _ = env.step(action)
        seen.append(obs["observation"])
        rewards.append(reward)
        if any(ending):
            return np.array(seen), rewards


ACTIONS = np.random.default_rng(1).uniform(-0.25, 0.25, (20, 3, 1)).astype(np.float32)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_environment_pays_as_single_ones_do(mode):
    expected = [single_episode(row, ACTIONS[:, row])[1] for row in range(3)]
    inner = gym.vector.SyncVectorEnv([slider] * 3, autoreset_mode=mode)
    env = rs.wrap(inner, SWING, X, shaping=MARGIN)
    env.reset(seed=0)
    steps = min(map(len, expected))
    paid = np.array([env.step(actions)[1] for actions in ACTIONS[:steps]])
    assert pytest.approx(np.array([own[:steps] for own in expected])) == paid.T


def test_logged_data_is_paid_as_the_wrapper_pays():
    seen, rewards = single_episode(0, ACTIONS[:, 0])
    episode = {"observations": seen, "actions": ACTIONS[: len(rewards), 0]}
    (relabelled,) = rs.relabel(SWING, [episode], X, shaping=MARGIN)
    assert relabelled.rewards == pytest.approx(rewards)


@pytest.mark.parametrize("layout", [list, lambda infos: {"x": [info["x"] for info in infos]}])
def test_logged_data_is_measured_from_the_resets_info(layout):
    seen, rewards = single_episode(0, ACTIONS[:, 0])
    infos = layout([{"x": obs[0]} for obs in seen])
    episode = {"observations": seen, "actions": ACTIONS[: len(rewards), 0], "infos": infos}
    (relabelled,) = rs.relabel(SWING, [episode], {"x": lambda e: e.info["x"]}, shaping=MARGIN)
    assert relabelled.rewards == pytest.approx(rewards)


def test_the_sb3_buffer_shapes_each_state_by_its_own_margin():
    sb3 = pytest.importorskip("stable_baselines3")
    from rewardspec.sb3 import CounterfactualReplayBuffer

    env, margins = rs.wrap(slider(), SWING, X, shaping=MARGIN), Margins(SWING, GAMMA)
    settings = {"replay_buffer_class": CounterfactualReplayBuffer, "buffer_size": 100}
    model = sb3.SAC("MultiInputPolicy", env, gamma=GAMMA, seed=0, **settings).learn(99)
    batch = model.replay_buffer.sample(200)
    before, after = (each["observation"].numpy() for each in (batch[0], batch[2]))
    states = batch.observations["machine"].numpy()[:, 0]
    assert len(set(states)) == 2
    for x, next_x, q, paid in zip(before, after, states, batch.rewards[:, 0], strict=True):
        next_q, reward = SWING.step(int(q), {"x": next_x.item()})
        expected = reward + GAMMA * margins.of(next_x, next_q) - margins.of(x, q)
        assert paid.item() == pytest.approx(expected, abs=1e-5)


def test_a_step_function_refuses_it():
    with pytest.raises(rs.SpecError, match="one label at a time"):
        rs.step_function(SWING, shaping=MARGIN)
