# The published FFNN agent, seeing neither the signal nor informed inventory.
extends: paper-ffnn
agent:
  network:
    information: partial
