# Advantage actor-critic, holding each action for 10 steps.
agent:
  name: a2c
training:
  transitions: 40e6
