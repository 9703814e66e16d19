"""Reading and writing real Minari datasets."""

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS = {"key": lambda e: e.next_obs == 4, "hole": lambda e: e.next_obs in (5, 7, 11, 12)}
CASES = {
    "lake": ("FrozenLake-v1", rs.compile("F key & G !hole", pay="once"), LABELS),
    "end": ("FrozenLake-v1", rs.compile("G !hole", pay="end"), LABELS),
    "cards": (
        "Blackjack-v1",
        rs.compile("F(sum > 17)", pay="once"),
        {"sum": lambda e: e.next_obs[0]},
    ),
    "infos": (
        "FrozenLake-v1",
        rs.compile("F(time > 2 & room = hall)", pay="once", value=lambda e: e.info["time"]),
        None,
    ),
}


class Clock(gym.Wrapper):
    """Its labels are true at the reset too, so that to read those as a step's would show."""

    def reset(self, **keywords):
        self.time = 0
        return self.env.reset(**keywords)[0], self.info(9)

    def step(self, action):
        self.time += 1
        return *self.env.step(action)[:4], self.info(self.time)

    def info(self, time):
        return {"time": time, "is_success": True, "labels": {"time": time, "room": "hall"}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def make(name):
    return Clock(gym.make(name, max_episode_steps=5))


def collect(name="FrozenLake-v1", episodes=6):
    env = minari.DataCollector(make(name), record_infos=True)
    env.action_space.seed(0)
    for seed in range(episodes):
        env.reset(seed=seed)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
    return env.create_dataset("logs/random-v0", author="A. Author")


@pytest.mark.parametrize("case", CASES)
def test_a_written_dataset_is_what_the_wrapper_would_have_shown(case):
    name, task, labels = CASES[case]
    source, shaping = collect(name), rs.Shaping(0.9)
    results = rs.relabel(task, source, labels, shaping=shaping, save_as="tasks/new/one-v0")
    written, env = (
        minari.load_dataset("tasks/new/one-v0"),
        rs.wrap(make(name), task, labels, shaping=shaping),
    )
    assert list(written.observation_space.items()) == list(env.observation_space.items())
    assert written.total_steps == sum(result.steps for result in results)
    assert {result.is_success for result in results} == {False, True}
    records = list(written.storage.get_episode_metadata(written.episode_indices))
    for episode, record, result in zip(written, records, results, strict=True):
        first = env.reset(seed=record["seed"])[0]
        later, rewards, terminations, truncations, infos = zip(
            *map(env.step, episode.actions), strict=True
        )
        for key, values in episode.observations.items():
            assert values.tolist() == [obs[key] for obs in (first, *later)]
        assert episode.rewards.tolist() == pytest.approx(rewards)
        assert tuple(episode.terminations) == terminations
        assert tuple(episode.truncations) == truncations
        assert terminations[-1] or truncations[-1]
        assert record["is_success"] == result.is_success == infos[-1]["is_success"]
        assert episode.infos["time"].tolist() == [9, *range(1, len(rewards) + 1)]
        assert "is_success" not in episode.infos
    assert written.env_spec is None
    assert written.storage.metadata["author"] == {"A. Author"}
    assert sorted(minari.list_local_datasets()) == ["logs/random-v0", "tasks/new/one-v0"]


def test_a_dataset_by_id_by_folder_or_in_part(folder):
    source, task = collect(), CASES["lake"][1]
    whole = [result.rewards.tolist() for result in rs.relabel(task, source, LABELS)]
    for name in ("logs/random-v0", folder / "logs/random-v0", folder / "logs/random-v0/data"):
        assert [result.rewards.tolist() for result in rs.relabel(task, name, LABELS)] == whole
    odd = source.filter_episodes(lambda episode: episode.id % 2 == 1)
    assert [result.id for result in rs.relabel(task, odd, LABELS, save_as="odd-v0")] == [1, 3, 5]
    assert len(minari.load_dataset("odd-v0")) == 3
    with pytest.raises(rs.SpecError, match="Did you mean 'logs/random-v0'"):
        rs.relabel(task, "logs/random-v1", LABELS)
    with pytest.raises(rs.SpecError, match=r"Cannot read .* as a Minari dataset"):
        rs.relabel(task, folder, LABELS)


def test_a_refusal_or_a_failure_leaves_no_trace(folder):
    source, task = collect(episodes=2), CASES["lake"][1]
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    for episodes, labels, name, message in [
        (source, LABELS, "logs/random-v0", "exists already"),
        (source, LABELS, "../new-v0", "id is such as"),
        (source, LABELS, "new", "id is such as"),
        (list(source), LABELS, "new-v0", "Only a Minari dataset"),
        (source, LABELS | {"key": lambda e: np.nan}, "other/new-v0", "true or false"),
    ]:
        with pytest.raises(rs.SpecError, match=message):
            rs.relabel(task, episodes, labels, save_as=name)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_a_lazy_machine_is_recorded_and_relabelled():
    task = rs.compile("F key & G !hole", pay="once", lazy=True)
    env = minari.DataCollector(rs.wrap(make("FrozenLake-v1"), task, LABELS), record_infos=True)
    env.reset(seed=0)
    while not any(env.step(1)[2:4]):
        pass
    (episode,) = env.create_dataset("lake/recorded-v0").iterate_episodes()
    assert (episode.infos["rewardspec"]["next_state"] == episode.observations["machine"]).all()
    results = rs.relabel(task, collect(), LABELS, save_as="lake/lazy-v0")
    for result, saved in zip(results, minari.load_dataset("lake/lazy-v0"), strict=True):
        assert (saved.observations["machine"] == result.states[: result.steps + 1]).all()
