import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence
from support.line_world import ERRAND, LABELS, LEFT, RIGHT, Line

import rewardspec as rs

pytest.importorskip("pygraphviz")

BLUE, LIT = (0, 0, 255), (255, 217, 102)


class PaintedLine(Line):
    render_mode = "rgb_array"

    def render(self):
        pixels = np.zeros((1, 8, 3), dtype=np.uint8)
        pixels[0, self.cell] = BLUE
        return pixels


@pytest.fixture(scope="module")
def errand():
    return rs.compile(ERRAND, pay="once", exclusive=True)


def fetch_then_deliver(obs):
    return RIGHT if obs["machine"] else LEFT


def positions(path, colour):
    """How far right the pixels of a colour lie, in each frame."""
    with Image.open(path) as gif:
        frames = [np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
    return [np.median(np.nonzero(abs(frame - colour).sum(2) < 24)[1]) for frame in frames]


def test_each_frame_shows_the_world_beside_the_lit_state(errand, tmp_path):
    env = rs.wrap(PaintedLine(), errand, shaping=rs.Shaping(0.9))
    assert rs.record(env, fetch_then_deliver, tmp_path / "a.gif") == (4, 1.0, True)
    world, lit = positions(tmp_path / "a.gif", BLUE), positions(tmp_path / "a.gif", LIT)
    assert np.sign(np.diff(world)).tolist() == [-1, 1, 1, 1]
    assert (abs(np.diff(lit)) > 20).tolist() == [True, False, False, True]
    assert max(world) < min(lit)


def test_a_trained_agent_needs_only_the_bare_environment(errand, tmp_path):
    tasks = [rs.compile("F pit", pay="once"), errand]
    agent = rs.train(gym.wrappers.TimeLimit(Line(), 20), tasks, LABELS, steps=3000)
    assert rs.record(PaintedLine(), agent, tmp_path / "a.gif", LABELS, task=1) == (4, 1.0, True)
    with pytest.raises(rs.SpecError, match="task="):
        rs.record(rs.wrap(PaintedLine(), errand), agent, tmp_path / "a.gif")


def test_a_large_machine_is_shown_around_its_state_and_a_long_episode_is_cut(tmp_path):
    env = rs.wrap(PaintedLine(), rs.compile("F[<=150] door", pay="once"))
    assert rs.record(env, lambda obs: LEFT, tmp_path / "a.gif", max_episode_steps=2) == (
        2,
        0,
        False,
    )
    assert np.isfinite(positions(tmp_path / "a.gif", LIT)).sum() == 3


def test_a_failure_leaves_the_old_file(errand, tmp_path):
    (path := tmp_path / "a.gif").write_text("old")
    with pytest.raises(ZeroDivisionError):
        rs.record(rs.wrap(PaintedLine(), errand), lambda obs: 1 / 0, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_mistakes_are_named(errand, tmp_path):
    (tmp_path / "file").touch()
    fine = {"env": rs.wrap(PaintedLine(), errand), "policy": min, "path": tmp_path / "a.gif"}
    for mistake, message in [
        ({"env": rs.wrap(Line(), errand)}, "render_mode='rgb_array'"),
        ({"env": PaintedLine()}, "pass the wrapped environment"),
        ({"policy": 3}, "function from observation to action"),
        ({"path": tmp_path / "a.mp4"}, "must end in .gif"),
        ({"path": tmp_path / "file" / "a.gif"}, "Cannot write"),
        ({"labels": LABELS}, "already wrapped"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"fps": 0}, "fps"),
    ]:
        with pytest.raises(rs.Error, match=message):
            rs.record(**fine | mistake)


def test_it_shows_the_task_that_the_reset_draws(errand, tmp_path):
    env = rs.wrap(PaintedLine(), [errand])
    episode = rs.record(env, lambda obs: RIGHT if env.machine_state else LEFT, tmp_path / "a.gif")
    assert episode == (4, 1, True)
