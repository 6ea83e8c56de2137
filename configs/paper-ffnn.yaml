# Plain PPO with ReLU feed-forward networks, by the published protocol.
# The study fixes the budget, the paths, the reward, ReLU and the starting exploration. The rest
# are Stable-Baselines3's defaults, with the scaled inputs that its guide advises.
extends: quadratic
agent:
  name: ppo
  paired: false
  paired_critic: false
  mirror: false
  reward: running
  exploration: 1.0
  final_exploration_share: 1.0
  learn_exploration: true
  learning_rate: 3e-4
  final_learning_rate_share: 1.0
  critic_learning_rate_share: 1.0
  adam_epsilon: 1e-5
  discount: 0.99
  gae_lambda: 0.95
  advantage_scaling: minibatch
  max_gradient_norm: 0.5
  joint_gradient_clip: true
  paths: 1  # the whole episode that is nearest to 2,048 steps
  epochs: 10
  minibatches: 79  # of at most 64 steps
  network:
    actor: mlp
    critic: mlp
    hidden: [64, 64]
    activation: relu
    splines: false
    midprice: true
    orthogonal: true
    scale_outputs: false
evaluation:
  paths: 250
