# The second round of the search for the preset `plain`, around the first's winner.
base: quadratic
set:
  agent.paired: false
  agent.network.critic: quadratic+mlp
  seeds: [100]
  training.validations: 1
  evaluation: {seed: 1, paths: 64, selection_paths: 512, validation_paths: 8}
random:
  points: 32
  seed: 1
  space:
    agent.learning_rate: {log_uniform: [1.5e-3, 1e-2]}
    agent.critic_learning_rate_share: {log_uniform: [0.8, 4]}
    agent.exploration: {log_uniform: [1.5, 6]}
    agent.final_exploration_share: {log_uniform: [0.1, 1]}
    agent.advantage_memory: {log_uniform: [0.001, 0.04]}
    agent.critic_memory: {log_uniform: [0.005, 0.1]}
    agent.discount: {choice: [0.999, 0.9997, 1]}
