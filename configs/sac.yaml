# Soft actor-critic with a tuned temperature, holding each action for 50 steps.
agent:
  name: sac
training:
  transitions: 40e6
