# Behaviour cloning from the log in data.path.
agent:
  name: bc
  network:
    actor: gains
training:
  transitions: 8e6
