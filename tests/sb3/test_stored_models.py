"""A model and a buffer that Stable-Baselines3 saved with version 1 of our replay buffer."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.line_world import PLACES, RIGHT
from support.stored_runs import sb3_env, sb3_settings

import rewardspec as rs

sb3 = pytest.importorskip("stable_baselines3")

pytestmark = [
    pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning"),
    pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read NumPy 2's pickles"),
]

FIXTURES = Path(__file__).parents[1] / "fixtures"


def assert_replays_true_steps(buffer):
    task, shaping, weight = sb3_settings().values()
    potentials, batch = rs.potentials(task, 0.9), buffer.sample(300)
    before, after = batch.observations, batch.next_observations
    columns = [before["observation"], before["machine"], batch.actions, after["observation"]]
    columns += [after["machine"], batch.rewards, batch.dones]
    for row in zip(*(column[:, 0].tolist() for column in columns), strict=True):
        cell, q, action, next_cell, next_q, reward, done = row
        assert next_cell == max(cell + (1 if action == RIGHT else -1), 0)
        label = {name for name, place in PLACES.items() if place == next_cell}
        expected_q, paid = task.step(q, label, rs.Experience(cell, action, next_cell, {}))
        assert next_q == expected_q
        assert done == (next_cell == 7 or any(r.ends for r in task.fire(q, label)[1]))
        ahead = 0 if done else potentials[next_q] + shaping.extra(next_cell)
        shaped = 0.9 * ahead - potentials[q] - shaping.extra(cell)
        assert reward == pytest.approx(paid + weight * next_cell / 10 + shaped, abs=1e-5)


def test_version_1_opens_trains_on_and_is_saved_again(tmp_path):
    model = sb3.DQN.load(FIXTURES / "sb3_model_v1.zip", sb3_env())
    model.load_replay_buffer(FIXTURES / "sb3_buffer_v1.pkl")
    assert model.replay_buffer.size() == 120
    assert_replays_true_steps(model.replay_buffer)

    model.learn(40, reset_num_timesteps=False).save_replay_buffer(tmp_path / "buffer")
    model.load_replay_buffer(tmp_path / "buffer")
    assert model.replay_buffer.size() == 160
    assert_replays_true_steps(model.replay_buffer)


def test_what_a_saved_potential_may_refer_to_still_opens():
    office, solution, agent = pickle.loads((FIXTURES / "sb3_referents_v1.pkl").read_bytes())
    start, _ = office.reset()
    assert solution.act(start) == 3
    assert agent.act(start, 0) == agent.act(start, 0, agent.add_task(agent.tasks[0]))
    assert solution.value == rs.solve(office, agent.tasks[0], gamma=0.9).value == 1
