# A lighter paired PPO for linear-quadratic games, with no dead zone and a quadratic critic.
# It fixes every key that would otherwise suit itself to the game, for other presets to build on.
agent:
  distribution: gaussian
  paths: 2
  epochs: 1
  momentum: 0.9
  minibatches: 40
  learning_rate: 1.6e-3
  critic_learning_rate_share: 0.75
  exploration: 1.8
  final_exploration_share: 0.2
  lasting_noise_share: null
  tether: null
  advantage_scaling: robust
  advantage_memory: 0.02
  critic_memory: 0.06
  network:
    critic: quadratic
    knots: 10
    actor_mlp_share: 0.025
    critic_mlp_share: 0.1
    input_limit: null
training:
  transitions: 4e6
