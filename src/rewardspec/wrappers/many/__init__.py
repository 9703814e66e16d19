"""`rs.wrap` with a task for each episode."""
