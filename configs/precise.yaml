# Paired PPO on 96M transitions of a coarser grid, judged on the full one.
extends: quadratic
agent:
  paths: 8
  minibatches: 4
  exploration: 0.5
  network:
    actor_mlp_share: 0.1
training:
  transitions: 96e6
  steps: 500
