# The published feed-forward network fitted to the reference's actions.
# Its optimiser, batches and networks are those of paper-ffnn.
agent:
  name: supervised
  learning_rate: 3e-4
  adam_epsilon: 1e-5
  final_learning_rate_share: 1.0
  max_gradient_norm: 0.5
  paths: 1
  epochs: 10
  minibatches: 79
  network:
    actor: mlp
    hidden: [64, 64]
    activation: relu
    splines: false
    midprice: true
    orthogonal: true
    scale_outputs: false
evaluation:
  paths: 250
