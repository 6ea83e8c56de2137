# Paired PPO for a GPU: 1,024 paths an update on the full grid.
agent:
  paths: 1024
  minibatches: 250
  critic_memory: 0.15
training:
  transitions: 2048e6
evaluation:
  validation_paths: 1024
