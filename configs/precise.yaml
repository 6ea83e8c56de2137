# Paired PPO on 96M transitions of a coarser grid, judged on the full one.
agent:
  paths: 8
  minibatches: 4
  exploration: 0.5
training:
  transitions: 96e6
  steps: 500
