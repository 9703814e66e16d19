"""Letters, Flat, Conveyor and Zones: their published rules, written out directly."""

import itertools
import json
import math
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rewardspec as rs
from rewardspec.worlds import conveyor_tasks, flat_tasks, letters_tasks, zones_tasks
from rewardspec.worlds.letters import LetterRules, fewest_steps
from rewardspec.worlds.zones import ZoneRules

LIMITS = {"Letters": 75, "Flat": 500, "Conveyor": 128, "Zones": 1000}
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def make(name, **settings):
    return gym.make(f"rewardspec/{name}-v0", **settings)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("name", LIMITS)
def test_it_passes_gymnasiums_checks_and_its_picture_follows_the_agent(name):
    env = make(name, render_mode="rgb_array")
    check_env(env, skip_render_check=True)
    assert env.spec.max_episode_steps == LIMITS[name]
    env.reset(seed=0)
    before = env.render()
    env.step(np.ones(2) if name == "Zones" else 1)
    after = env.render()
    assert (after.shape, after.dtype) == (before.shape, np.uint8) and (before != after).any()
    named = {p for task in getattr(rs.worlds, f"{name.lower()}_tasks")() for p in task.propositions}
    assert named <= set(env.unwrapped.propositions)


def test_they_need_no_jax():
    script = (
        "import sys, json, gymnasium, rewardspec\n"
        f"for name in {list(LIMITS)}:\n"
        "    env = gymnasium.make(f'rewardspec/{name}-v0')\n"
        "    env.reset(); env.step(env.action_space.sample())\n"
        "print(json.dumps('jax' in sys.modules))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) is False


@pytest.mark.parametrize(
    ("name", "wrong"), [("Conveyor", {"k": 0}), ("Zones", {"vanishing": "no"})]
)
def test_a_wrong_setting_is_refused(name, wrong):
    with pytest.raises(rs.SpecError, match=f"{next(iter(wrong))} (must|is)"):
        make(name, **wrong)


@pytest.mark.parametrize(
    ("name", "actions"),
    [("Letters", [4, -1, 0.5, "up", [0, 1]]), ("Zones", [0, [1, 0, 0], [np.nan, 0], None])],
)
def test_a_wrong_action_is_refused(name, actions):
    env = make(name).unwrapped
    env.reset()
    for action in actions:
        with pytest.raises(rs.SpecError, match="action"):
            env.step(action)


def test_every_cell_of_a_letters_map_is_reached_without_crossing_a_letter():
    env = make("Letters")
    starts = [env.reset(seed=seed)[0] for seed in range(40)]
    assert len({obs.tobytes() for obs in starts}) == 40
    for obs in starts:
        assert obs.sum(axis=(0, 1)).tolist() == [2] * 12 + [1] and obs.sum(axis=2).max() == 1
        assert obs[3, 3, 12]
        reached = [(3, 3)]
        for row, column in reached:
            if not obs[row, column, :12].any():
                reached += {((row + a) % 7, (column + b) % 7) for a, b in MOVES} - set(reached)
        assert len(reached) == 49


def test_letters_lie_evenly_over_the_torus():
    layouts = LetterRules.draw_layouts(np.random.default_rng(0), 1000)
    assert (layouts < 24).mean(axis=0) == pytest.approx(24 / 49, abs=0.06)


def test_the_letters_scroll_past_the_agent_and_are_never_used_up():
    env = make("Letters")
    letters = env.reset(seed=0)[0][..., :12]
    for step, action in enumerate(np.random.default_rng(0).integers(4, size=75), 1):
        letters = np.roll(letters, np.negative(MOVES[action]), axis=(0, 1))
        obs, reward, terminated, truncated, info = env.step(action)
        assert (obs[..., :12] == letters).all() and obs[3, 3, 12]
        assert info["labels"] == set(itertools.compress("abcdefghijkl", letters[3, 3]))
        assert (reward, terminated, truncated) == (0, False, step == 75)


def test_the_fewest_steps_go_around_what_is_forbidden_and_over_the_edge():
    obs = np.zeros((7, 7, 13), np.uint8)
    obs[3, 5, 0] = obs[3, 4, 1] = obs[3, 0, 2] = 1
    expected = {"F a": 2, "!b U a": 4, "F(a & F c)": 4, "F(b & X F b)": 3, "F d": None}
    assert {text: fewest_steps(obs, rs.compile(text)) for text in expected} == expected
    assert fewest_steps(obs, rs.compile("F a") + rs.compile("b", "pltl", value=-1)) == 2
    with pytest.raises(rs.SpecError, match="shape"):
        fewest_steps(obs.ravel(), rs.compile("F a"))


def test_the_fewest_steps_have_the_known_means():
    env = make("Letters")
    starts = [env.reset(seed=seed)[0] for seed in range(50)]
    means = [np.mean([fewest_steps(obs, task) for obs in starts]) for task in letters_tasks()]
    assert means == pytest.approx([6.79, 5.24, 8.40, 7.79, 5.35], abs=0.6)
    assert np.mean(means) == pytest.approx(6.71, abs=0.3)


def flat_colours(point):
    discs = {
        "red": [(-1.4, 0.55, 0.4), (0.5, -1.3, 0.35)],
        "magenta": [(-1.1, 1.1, 0.5)],
        "yellow": [(-1, -1.2, 0.3)],
        "orange": [(-1.53, -0.5, 0.32)],
        "blue": [(0.1, 0, 0.8)],
        "green": [(0.7, 0.7, 0.5), (1.5, -0.75, 0.4)],
        "aqua": [(0.8, 0.2, 0.3)],
    }
    return {name for name in discs for *at, r in discs[name] if math.dist(point, at) < r}


def test_flat_starts_outside_the_discs_and_runs_straight_until_it_leaves_the_square():
    env, labels = make("Flat"), set()
    for seed in range(64):
        point, terminated = env.reset(seed=seed)[0].astype(float), False
        assert not flat_colours(point)
        assert env.step(8)[0] == pytest.approx(point)
        angle = seed % 8 * math.pi / 4
        while not terminated:
            point += 0.08 * math.sin(angle), 0.08 * math.cos(angle)
            obs, _, terminated, _, info = env.step(seed % 8)
            assert math.dist(obs, point.clip(-2, 2)) < 1e-4
            assert (info["labels"], terminated) == (flat_colours(point), abs(point).max() > 2)
            labels.add(info["labels"])
    assert {"green", "blue", "aqua"} in labels and len(frozenset().union(*labels)) == 7


@pytest.mark.parametrize("k", [1, 3, 32])
@pytest.mark.parametrize(("way", "end"), [(0, "top"), (1, "bottom")])
def test_the_conveyors_first_move_decides_which_task_is_paid(k, way, end):
    env, labels = make("Conveyor", k=k), []
    assert env.reset()[0].tolist() == np.eye(2 * k + 1)[k].tolist()
    for step in range(4 * k):
        obs, _, terminated, truncated, info = env.step((way + step) % 2)
        distance = min(step // 2 + 1, k)
        assert np.flatnonzero(obs).tolist() == [k + distance if way else k - distance]
        assert info["labels"] == {end if distance == k else f"p{distance}"}
        assert (terminated, truncated) == (False, step + 1 == 4 * k)
        labels.append(info["labels"])
    tasks = conveyor_tasks(k)
    assert [task.num_states for task in tasks] == [k + 1, k + 1]
    assert tasks[way].run(labels).index(1) == 2 * k - 2 and not any(tasks[1 - way].run(labels))


def test_zones_and_the_start_lie_apart():
    layouts = ZoneRules.draw_layouts(np.random.default_rng(0), 300)
    gaps = np.linalg.norm(layouts[:, None] - layouts[:, :, None], axis=-1) + 9 * np.eye(9)
    assert layouts.shape == (300, 9, 2)
    assert 1.0999 < gaps.min() < 1.11 and 1.94 < abs(layouts).max() <= 1.95


def bearings(offsets):
    """The 16 readings for zones at these complex offsets, in the vehicle's frame."""
    readings = [0.0] * 16
    for offset in offsets:
        own, place = divmod(np.angle(offset) / math.tau * 16, 1)
        for shift, share in ((0, 1), (1, place), (-1, 1 - place)):
            at = int(own + shift) % 16
            readings[at] = max(readings[at], share * math.exp(-0.5 * abs(offset)))
    return readings


@pytest.mark.parametrize("vanishing", [True, False])
def test_a_drive_through_purple_and_green_and_out_of_the_square(vanishing):
    env, colours = make("Zones", vanishing=vanishing), ["red", "green", "purple", "yellow"]
    env.reset(seed=0)
    start = env.unwrapped.state
    zones = dict(zip(colours, start.centres.astype(float) @ [1, 1j], strict=True))
    position, velocity, heading = complex(*start.position), 0j, float(start.heading)
    route, seen, terminated = [zones["purple"][0], zones["green"][0], 9], set(), False
    while not terminated:
        turn = 4 * np.angle((route[0] - position) / np.exp(1j * heading))
        push = 1 if abs(turn) < 2 else -0.1
        obs, _, terminated, truncated, info = env.step([push, turn])
        acceleration, rate = 2 * push * np.exp(1j * heading), 3 * max(-1, min(1, turn))
        velocity = 0.92 * (velocity + 0.05 * acceleration)
        position, heading = position + 0.05 * velocity, heading + 0.05 * rate
        frame = np.exp(-1j * heading)
        motion = np.array([acceleration * frame, velocity * frame]).view(float)
        seen |= info["labels"]
        if vanishing and "purple" in seen:
            zones["green"] = np.array([])
        sensed = [bearings((zones[colour] - position) * frame) for colour in colours]
        assert abs(obs - [*motion, rate, *np.ravel(sensed)]).max() < 1e-3
        assert obs in env.observation_space and not truncated
        assert info["labels"] == {c for c in colours if any(abs(zones[c] - position) < 0.4)}
        assert terminated == (max(abs(position.real), abs(position.imag)) > 3.3)
        route = route[int(abs(route[0] - position) < 0.3) :]
    assert len(route) == 1 and "purple" in seen and ("green" in seen) != vanishing


@pytest.mark.parametrize(
    ("tasks", "number", "paid", "unpaid"),
    [
        (letters_tasks, 0, ["b a c d", "d a b a c"], ["a b c d", "a c"]),
        (letters_tasks, 1, ["d f b"], ["f d b", "b d"]),
        (letters_tasks, 3, ["c e b a e d c f"], ["a b d f", "b c d f", "b d e f"]),
        (letters_tasks, 4, ["h a i", "a h i e f g"], ["a h i", "e f g a h i", "a e f g"]),
        (flat_tasks, 3, ["magenta green+blue"], ["green+blue magenta", "magenta green blue"]),
        (flat_tasks, 4, ["green+blue orange", "blue yellow magenta"], ["blue yellow", "orange"]),
        (zones_tasks, 3, ["red purple green"], ["purple red green", "yellow red green"]),
        (zones_tasks, 5, ["yellow", "red purple yellow"], ["red yellow purple yellow"]),
    ],
)
def test_the_formulas_group_as_their_authors_mean(tasks, number, paid, unpaid):
    task = tasks()[number]
    for trace in paid + unpaid:
        rewards = task.run([label.split("+") for label in trace.split()])
        assert rewards == [0] * (len(rewards) - 1) + [trace in paid], trace
