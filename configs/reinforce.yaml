# REINFORCE with a learned baseline, holding each action for 10 steps.
agent:
  name: reinforce
training:
  transitions: 40e6
