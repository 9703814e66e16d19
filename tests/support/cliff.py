"""Slippery CliffWalking, with a count of the falls that really happen."""

import gymnasium as gym

START, GOAL, ABOVE_THE_START, LEFT = 36, 47, 24, 3

# A fall leads back to the start. From the start itself, only a move to the left cannot slip off.
LABELS = {
    "goal": lambda e: e.next_obs == GOAL,
    "cliff": lambda e: (
        e.next_obs == START and e.obs != ABOVE_THE_START and (e.obs, e.action) != (START, LEFT)
    ),
}


class Falls(gym.Wrapper):
    def __init__(self):
        name = max(each for each in gym.registry if each.startswith("CliffWalking-v"))
        super().__init__(gym.make(name, is_slippery=True, max_episode_steps=500))
        self.falls = []

    def step(self, action):
        result = self.env.step(action)
        if result[1] == -100:
            self.falls.append(action)
        return result


def safe_table(env):
    """The world's table without the actions that can fall. No other action then risks a fall."""
    table = {
        obs: {action: own for action, own in row.items() if all(o[2] != -100 for o in own)}
        for obs, row in env.unwrapped.P.items()
    }
    return {START: table[START], **table}
