# Paired PPO as a correction to a frozen rule after the cost has halved.
extends: precise
game:
  execution_cost: 0.0006
agent:
  base_execution_cost: 0.0012
  # Rare paths that cannot flatten in time decide the result. A robust loss would ignore them.
  huber_delta: 1
  max_gradient_norm: 10
  network:
    critic: quadratic+mlp
training:
  transitions: 16e6
evaluation:
  paths: 20000
