"""What `add_task` costs in LetterWorld, beside compiling the same task.

Give it an agent that was trained there: python benchmarks/add_task.py letters.safetensors
"""

import sys
import time

import rewardspec as rs

avoidance = "!a U (b & (!c U (d & (!e U (f & (!g U (h & (!i U (j & (!k U l" + ")" * 10
for text in [*(task.rewards[0].text for task in rs.worlds.letters_tasks()), avoidance]:
    agent = rs.load_agent(sys.argv[1])  # Afresh, since plans share what they have worked out.
    begun = time.process_time()
    machine = rs.compile(text, pay="once", exclusive=True)
    compiled = time.process_time()
    agent.add_task(machine)
    compiling, adding = compiled - begun, time.process_time() - compiled
    print(f"{adding:5.2f} s, {adding / compiling:4.0f} times its compilation: {text}")
