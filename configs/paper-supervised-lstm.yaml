# The published recurrent network fitted to the reference's actions.
extends: paper-supervised-ffnn
agent:
  sequence_steps: 50
  network:
    lstm: 32
