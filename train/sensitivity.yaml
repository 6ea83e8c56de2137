# What the published study leaves unstated, drawn at random around its protocol.
# The space, the number of points and their seed were fixed before it ran (docs/published-study.md).
base: paper-ffnn
set:
  seeds: 1
diagnose: true
random:
  points: 24
  seed: 0
  space:
    agent.epochs: {choice: [1, 3, 10]}  # of 79 gradient steps each
    agent.learning_rate: {log_uniform: [1e-4, 1e-3]}
    agent.discount: {choice: [0.99, 0.999, 1]}
    agent.gae_lambda: {choice: [0.9, 0.95, 0.99]}
    agent.network.hidden: {choice: [[32, 32], [64, 64]]}
    agent.network.scale_inputs: {choice: [false, true]}
    agent.network.scale_outputs: {choice: [false, true]}
