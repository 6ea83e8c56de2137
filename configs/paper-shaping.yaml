# The published agent, its reward shaped with the exact value function.
extends: paper-ffnn
agent:
  shaping: true
