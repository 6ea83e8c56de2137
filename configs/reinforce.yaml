# REINFORCE with a learned baseline, holding each action for 50 steps.
agent:
  name: reinforce
training:
  transitions: 40e6
