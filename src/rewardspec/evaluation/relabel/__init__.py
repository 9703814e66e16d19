"""`rs.relabel`: a task's rewards, states and success on recorded episodes."""

import os
import re
from pathlib import Path
from typing import Any

from rewardspec.arguments import instance_of, one_of
from rewardspec.errors import SpecError
from rewardspec.evaluation.relabel.csv_log import CsvLog
from rewardspec.evaluation.relabel.datasets import DatasetWriter, load_dataset, read_episodes
from rewardspec.evaluation.relabel.episodes import Relabelled, recorded_episodes
from rewardspec.evaluation.relabel.labelling import LogLabeller
from rewardspec.evaluation.relabel.replay import Replay
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.factored import rules_for
from rewardspec.shaping import Shaping

_DATASET_ID = re.compile(r"[\w/-]+-v\d+")


def relabel(
    machine: RewardMachine,
    episodes: Any,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    save_as: str | None = None,
    episode_column: str | None = "episode",
    reset_row: bool = False,
    decimal: str | None = None,
) -> list[Relabelled]:
    """Work out what a task would have paid on recorded episodes.

    The results are those of `rs.wrap`, with each episode's last step as the end of the episode.

    Args:
        machine: The task.
        episodes: A list or iterator of episodes, or one; a Minari dataset, or the id or folder of
            a local one; or the path of a CSV file with a row for each step. An episode is a mapping
            or an object with `observations` (one more than `actions`) and `actions`, and optionally
            `infos`, `rewards`, `terminations` and `truncations`.
        labels: As in `rs.wrap`. Functions that also take the arrays of a whole episode are faster.
            By default, labels are read from `infos["labels"]`, or from a CSV file's columns.
        shaping: As in `rs.wrap`.
        env_reward: The weight of the recorded `rewards`.
        terminate: Whether the machine ends an episode, as in `rs.wrap`.
        save_as: The id of a new Minari dataset, to hold the episodes of the given one as `rs.wrap`
            would have shown them.
        episode_column: The column of a CSV file that tells episodes apart; `None` if it holds one.
        reset_row: Whether each episode's first row in a CSV file is the reset, and not a step.
        decimal: A CSV file's decimal mark, `"."` or `","`, if its numbers do not show it.

    Returns:
        A result for each episode. It has `rewards`, an array with an entry for each action;
        `states`, with the machine's state at each observation (for a lazy machine, a row);
        `is_success`; `steps`, the number of steps until the episode ends, after which nothing is
        paid; `terminated`, false if it was only cut short; and `id`, the episode's own or else its
        position.

    Example:
        >>> task = rs.compile("F(key & F door)", pay="once")
        >>> labels = {"key": lambda e: e.next_obs == 2, "door": lambda e: e.next_obs == 0}
        >>> episode = {"observations": [1, 2, 1, 0, 1], "actions": [1, 0, 0, 1]}
        >>> (result,) = rs.relabel(task, [episode], labels)
        >>> result.rewards.tolist(), result.states.tolist(), result.is_success, result.steps
        ([0.0, 0.0, 1.0, 0.0], [0, 1, 1, 2, 2], True, 3)
    """
    rules = rules_for(machine, shaping, env_reward, terminate)
    instance_of(episode_column, str | None, "episode_column is the name of a column, or None")
    instance_of(reset_row, bool, "reset_row is True or False")
    one_of(decimal, "decimal", [".", ",", None])
    is_path = isinstance(episodes, str | os.PathLike)
    if is_path and _is_dataset(name := os.fspath(episodes)):
        episodes, is_path = load_dataset(name), False
    writer = None if save_as is None else DatasetWriter(episodes, save_as, rules)
    if is_path:
        log = CsvLog(episodes, rules, labels, episode_column or None, reset_row, decimal)
        pairs = Replay(rules, LogLabeller(log.labels, machine, log.fetched)).run(log)
    elif episode_column != "episode" or reset_row or decimal:
        raise SpecError("episode_column, reset_row and decimal are for CSV files. Leave them out.")
    else:
        episodes = read_episodes(episodes) if hasattr(episodes, "iterate_episodes") else episodes
        recorded = recorded_episodes(episodes, wants_rewards=bool(rules.env_reward))
        pairs = Replay(rules, LogLabeller(labels, machine)).run(recorded)
    return writer.write(pairs) if writer else [result for _, result in pairs]


def _is_dataset(name: str) -> bool:
    return Path(name).is_dir() or bool(_DATASET_ID.fullmatch(name) and not Path(name).exists())
