# The published LSTM agent, seeing neither the signal nor informed inventory.
extends: paper-lstm
agent:
  network:
    information: partial
