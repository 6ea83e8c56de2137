# Twin delayed DDPG, holding each action for 10 steps.
agent:
  name: td3
training:
  transitions: 40e6
