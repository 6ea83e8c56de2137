# The published recurrent network fitted to the reference's actions.
extends: paper-supervised-ffnn
agent:
  sequence_steps: 25
  network:
    lstm: 32  # in place of the first hidden layer
    hidden: [64]
