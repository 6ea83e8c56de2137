# Recurrent paired PPO under partial information.
extends: quadratic
agent:
  mirror: false
  paths: 4
  sequence_steps: 25
  minibatches: 10
  network:
    lstm: 16
    information: partial
    books: flow  # the last informed order only; anything older is for the LSTM to remember
training:
  transitions: 4e6
evaluation:
  paths: 4000
