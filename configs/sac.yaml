# Soft actor-critic with a tuned temperature, holding each action for 10 steps.
agent:
  name: sac
training:
  transitions: 40e6
