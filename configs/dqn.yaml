# Double Q-learning over 21 speeds, holding each action for 10 steps.
agent:
  name: dqn
training:
  transitions: 40e6
