# The published residual PPO when the cost has not changed.
extends: paper-residual
game:
  execution_cost: 0.0012
