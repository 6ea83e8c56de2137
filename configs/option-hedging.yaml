# Paired PPO hedging a sold call, judged by a grid.
game:
  name: option_hedging
agent:
  paths: 64
  minibatches: 8
  exploration: 0.3
  final_exploration_share: 0.2
  learning_rate: 3e-3
  network:
    actor: mlp
    critic: quadratic+mlp
training:
  transitions: 8e6
