# Recurrent paired PPO against an informed client whose rule is unknown. There is no answer key.
extends: quadratic
game:
  steps: 500
  client_spread: 0.7
  client_noise: 5
agent:
  mirror: false
  paths: 16
  exploration: 0.5
  sequence_steps: 25
  minibatches: 4
  network:
    lstm: 16
    information: partial
    books: flow+inventory
training:
  transitions: 8e6
evaluation:
  paths: 10000
