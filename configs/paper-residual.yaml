# The published residual PPO: a correction to a frozen rule after the cost has halved.
extends: paper-ffnn
game:
  execution_cost: 0.0006
agent:
  base_execution_cost: 0.0012
  critic_warmup_updates: 100
training:
  transitions: 4.5e6  # 100 warm-up and 800 joint updates
evaluation:
  paths: 100
