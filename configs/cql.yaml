# Conservative Q-learning from the log in data.path.
agent:
  name: cql
  network:
    actor: gains
training:
  transitions: 8e6
