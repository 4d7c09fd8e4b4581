"""Four Rooms: a grid world for measuring generalisation to unseen tasks (Bieszczad 2024).

Only `env` imports Gymnasium and MiniGrid, and only `encoder` imports torch.
"""

ENV_ID = "rdt/FourRooms-v0"
STEP_LIMIT = 20  # a task counts as solved within this many steps
LONGEST_EPISODE = 100  # in a dataset
