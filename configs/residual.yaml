# Paired PPO as a correction to a frozen rule after the cost has halved.
extends: precise
game:
  execution_cost: 0.0006
agent:
  base_execution_cost: 0.0012
  network:
    critic: quadratic+mlp
evaluation:
  paths: 20000
