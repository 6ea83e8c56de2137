# Implicit Q-learning from the log in data.path.
agent:
  name: iql
  network:
    actor: gains
training:
  transitions: 8e6
