# Batch-constrained Q-learning from the log in data.path.
agent:
  name: bcq
  network:
    actor: gains
training:
  transitions: 8e6
