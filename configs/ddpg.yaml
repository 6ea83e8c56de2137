# Deep deterministic policy gradient, holding each action for 10 steps.
agent:
  name: ddpg
training:
  transitions: 40e6
