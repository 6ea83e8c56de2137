# Paired PPO with a linear actor: 99% of the optimum's payoff in seconds.
extends: quadratic
agent:
  paths: 4
  minibatches: 8
  exploration: 0.7
  learning_rate: 6e-3
  network:
    actor: gains
training:
  transitions: 1.6e6
  steps: 500
  validations: 1
evaluation:
  paths: 500
  selection_paths: 256
seeds: 1
