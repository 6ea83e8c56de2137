# The published recurrent network fitted to the reference's actions.
extends: paper-supervised-ffnn
agent:
  minibatches: 40
  sequence_steps: 125
  network:
    lstm: 256
