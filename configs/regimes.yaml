# Paired PPO where the cost of hedging switches between hidden regimes. There is no answer key.
extends: precise
game:
  steps: 500
  regime_ratio: 2
agent:
  network:
    fills: true
training:
  transitions: 8e6
evaluation:
  paths: 10000
