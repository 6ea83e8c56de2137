# Paired PPO that can stand exactly still, for any game with a spread. Set game.name.
agent:
  distribution: dead_zone
  paths: 64
  minibatches: 8
  exploration: 0.5
  final_exploration_share: 0.15
  advantage_scaling: standardise
  huber_delta: 0.02
  learning_rate: 5e-3
  network:
    actor_mlp_share: 0.3
    critic: quadratic+mlp
training:
  transitions: 16e6
