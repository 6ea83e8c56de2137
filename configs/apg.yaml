# Gradients through the simulator, on a coarse grid. It uses the model.
agent:
  name: apg
  network:
    actor: gains
training:
  transitions: 64e6
  steps: 500
