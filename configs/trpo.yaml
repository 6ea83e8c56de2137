# Trust region policy optimisation, holding each action for 10 steps.
agent:
  name: trpo
training:
  transitions: 40e6
