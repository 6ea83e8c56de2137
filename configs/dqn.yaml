# Double Q-learning over 21 speeds, holding each action for 50 steps.
agent:
  name: dqn
training:
  transitions: 40e6
