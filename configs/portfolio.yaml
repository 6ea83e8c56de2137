# Paired PPO trading three assets.
game:
  name: portfolio
agent:
  paths: 16
  minibatches: 4
  exploration: 0.5
  learning_rate: 3e-3
  network:
    actor_mlp_share: 0.1
training:
  transitions: 8e6
  steps: 100
