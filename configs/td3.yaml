# Twin delayed DDPG, holding each action for 50 steps.
agent:
  name: td3
training:
  transitions: 40e6
