# Gradients through the simulator, on a coarse grid. It uses the model.
agent:
  name: apg
  distribution: deterministic
  paths: 128
  learning_rate: 3e-3
  network:
    actor: gains
    knots: 10
    actor_mlp_share: 0.025
    input_limit: null
training:
  transitions: 64e6
  steps: 500
