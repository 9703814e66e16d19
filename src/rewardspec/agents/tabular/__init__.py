"""Q-learning and its relatives for reward machines, on tables."""
