# Advantage actor-critic, holding each action for 50 steps.
agent:
  name: a2c
training:
  transitions: 40e6
