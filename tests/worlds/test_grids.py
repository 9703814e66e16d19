"""Office, Craft and the night variant, judged by a search that uses only `step`."""

import copy
import json
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rewardspec as rs
from rewardspec.worlds import craft_tasks, night_tasks, office_tasks

WORLDS = ["rewardspec/Office-v0", "rewardspec/Craft-v0", "rewardspec/CraftNight-v0"]
UP, RIGHT, DOWN, LEFT, WAIT = range(5)


def explored(env):
    """The start, and each observation's (next observation, label) by action, found by stepping."""
    world = env.unwrapped
    start, _ = world.reset()
    moves, frontier = {}, [(start, world)]
    for obs, there in frontier:
        if obs not in moves:
            moves[obs] = []
            for action in range(env.action_space.n):
                moved = copy.copy(there)
                next_obs, _, _, _, info = moved.step(action)
                moves[obs].append((next_obs, info["labels"]))
                frontier.append((next_obs, moved))
    return start, moves


def fewest_steps(env, tasks):
    start, moves = explored(env)
    labels = {label for row in moves.values() for _, label in row}

    def search(task):
        step = {(q, label): task.step(q, label) for q in range(task.num_states) for label in labels}
        depth = {(start, task.initial): 0}
        for obs, q in (queue := [(start, task.initial)]):
            for next_obs, label in moves[obs]:
                next_q, reward = step[q, label]
                if reward:
                    return depth[obs, q] + 1
                if (next_obs, next_q) not in depth:
                    depth[next_obs, next_q] = depth[obs, q] + 1
                    queue.append((next_obs, next_q))

    return [search(task) for task in tasks]


def walk(env, actions):
    env.reset()
    return [env.step(action)[4]["labels"] for action in actions]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("world", WORLDS)
def test_passes_gymnasiums_checks(world):
    check_env(gym.make(world).unwrapped)


@pytest.mark.parametrize("world", WORLDS)
def test_tables_agree_with_steps(world):
    env = gym.make(world)
    tables = env.unwrapped.tables
    start, moves = explored(env)
    assert start == tables.start
    for obs, row in moves.items():
        labels = [tables.labels[index] for index in tables.label[obs]]
        assert row == list(zip(tables.next_state[obs], labels, strict=True))


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_rendering_shows_the_agents_move_and_survives_pickling(world, mode):
    env = gym.make(world, render_mode=mode)
    env.reset()
    before = env.render()
    env.step(UP)
    assert not np.array_equal(before, env.render())
    assert np.array_equal(pickle.loads(pickle.dumps(env)).render(), env.render())
    env.step(DOWN)
    assert np.array_equal(before, env.render())


def test_worlds_load_no_heavy_package():
    script = (
        "import sys, gymnasium, rewardspec\n"
        "env = gymnasium.make('rewardspec/Office-v0', render_mode='rgb_array')\n"
        "env.reset(); env.render()\n"
        "print({'numba', 'matplotlib', 'pygame'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_office_has_twelve_doors_between_rooms():
    _, moves = explored(gym.make("rewardspec/Office-v0"))
    rooms = {obs: (obs // 12 // 3, obs % 12 // 3) for obs in moves}
    crossings = {(a, b) for a in moves for b, _ in moves[a] if rooms[a] != rooms[b]}
    assert len(moves) == 108
    assert len(crossings) == 24
    assert crossings == {(b, a) for a, b in crossings}


def test_office_optima():
    assert fewest_steps(gym.make("rewardspec/Office-v0"), office_tasks()) == [15, 29, 29, 30]


def test_a_decoration_ends_every_office_task_unpaid():
    trace = walk(gym.make("rewardspec/Office-v0"), [RIGHT, RIGHT])
    assert trace == [set(), {"decoration"}]
    for task in office_tasks():
        assert task.step(task.initial, trace[-1]) == (task.terminal, 0)


def test_tasks_have_the_papers_live_states():
    assert [task.num_states - 1 for task in office_tasks()] == [2, 2, 4, 4]
    assert [task.num_states - 1 for task in craft_tasks()] == [2, 2, 2, 2, 4, 6, 6, 4, 5, 7]


@pytest.mark.parametrize("number", range(11))
def test_craft_optima_on_the_authors_maps(reference_data, number):
    expected = json.loads((reference_data / "optimal_steps.json").read_text())["craft"]
    env = gym.make("rewardspec/Craft-v0", map=reference_data / f"craft_maps/map_{number}.txt")
    assert fewest_steps(env, craft_tasks()) == expected[f"map_{number}"]
    gem = rs.solve(env, craft_tasks()[-1], gamma=0.9)
    assert gem.value == pytest.approx(0.9 ** (expected[f"map_{number}"][-1] - 1))


def test_letters_are_the_names_in_the_authors_machine_files():
    office = gym.make("rewardspec/Office-v0", names="letters")
    coffee = rs.compile("F(f & F g) & G !n", pay="once")
    assert fewest_steps(office, [coffee]) == [15]
    craft = gym.make("rewardspec/Craft-v0", map="XXXXX\nXAaeX\nXXXXX", names="letters")
    assert walk(craft, [RIGHT, RIGHT, RIGHT]) == [{"a"}, {"e"}, {"e"}]


def test_night_falls_and_zombies_walk_only_then():
    env = gym.make("rewardspec/CraftNight-v0", map="XXXXX\nXAzsX\nXXXXX")
    trace = walk(env, [WAIT] * 60)
    nights = [step for step, label in enumerate(trace, 1) if "night" in label]
    assert nights == [*range(20, 30), *range(50, 60)]
    assert trace[19] == {"night", "near_zombie"}
    assert all("night" in label for label in trace if "near_zombie" in label)
    assert walk(env, [RIGHT] * 20)[-1] == {"night", "shelter"}


def test_e1_to_e3_can_all_be_kept_and_the_rules_cost_a_nights_wait():
    env = gym.make("rewardspec/CraftNight-v0")
    e1, e2, e3 = night_tasks()
    all_three = e1 + e2 + e3
    best = rs.solve(env, all_three, gamma=0.99)
    (obs, _), q, trace = env.reset(), all_three.initial, []
    for _ in range(90):
        obs, _, _, _, info = env.step(best.act(obs, q))
        q, _ = all_three.step(q, info["labels"])
        trace.append(info["labels"])
    assert all(e2.run(trace))
    assert all(e3.run(trace))
    assert fewest_steps(env, [e1])[0] < 30 <= e1.run(trace).index(1)


def test_the_papers_own_formulas_run_in_its_vocabulary():
    env = gym.make("rewardspec/CraftNight-v0", names="paper")
    e1 = rs.compile("♦(got_wood ∧ ♦used_factory) ∧ ♦(got_iron ∧ ♦used_factory)")
    broken = [rs.compile(f"!({e})") for e in ("□(is_night → at_shelter)", "□¬near_zombie")]
    assert fewest_steps(env, [e1, *broken]) == [21, 20, 20]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"names": "numbers"}, "'words' or 'letters'"), ({"map": -1}, "seed"), ({"map": 1.5}, "seed")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(rs.SpecError, match=message):
        gym.make("rewardspec/Craft-v0", **settings)


@pytest.mark.parametrize("action", [-1, 4, 1.5])
def test_an_unknown_action_is_refused(action):
    with pytest.raises(rs.SpecError, match="actions are 0"):
        walk(gym.make("rewardspec/Office-v0").unwrapped, [action])
