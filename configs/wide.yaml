# Paired PPO for a GPU: 2,048 paths an update on the full grid, holding each action for 20 steps.
agent:
  paths: 2048
  decisions: 250
  minibatches: 25
  exploration: 0.5
training:
  transitions: 2048e6
evaluation:
  validation_paths: 1024
