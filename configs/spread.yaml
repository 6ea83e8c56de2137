# Paired PPO where hedging pays a half-spread and a concave cost. There is no answer key.
extends: precise
game:
  steps: 500
  half_spread: 0.05
  cost_exponent: 0.6
agent:
  network:
    critic: quadratic+mlp
training:
  transitions: 16e6
evaluation:
  paths: 10000
