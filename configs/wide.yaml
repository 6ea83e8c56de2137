# Paired PPO for a GPU: 2,048 paths an update on the full grid, holding each action for 10 steps.
extends: quadratic
agent:
  paths: 2048
  decisions: 500
  minibatches: 25
  exploration: 0.5
  learning_rate: 3e-3
training:
  transitions: 2048e6
evaluation:
  validation_paths: 1024
