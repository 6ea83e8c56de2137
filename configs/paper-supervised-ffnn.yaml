# The published feed-forward network fitted to the reference's actions.
agent:
  name: supervised
  learning_rate: 1e-3
  final_learning_rate_share: 1.0
  max_gradient_norm: 0.5
  paths: 2
  epochs: 1
  minibatches: 10
  network:
    actor: mlp
    hidden: [64, 64]
    activation: relu
    splines: false
    midprice: true
    scale_outputs: false
evaluation:
  paths: 250
