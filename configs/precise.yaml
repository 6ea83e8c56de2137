# Paired PPO on 32M transitions of a coarser grid, judged on the full one.
agent:
  paths: 8
  minibatches: 4
  exploration: 0.5
training:
  transitions: 32e6
  steps: 500
