# The first round of the search for the preset `plain`: which networks, reward and replay.
base: quadratic
set:
  agent.paired: false
  seeds: [100]
  training.validations: 1
  evaluation: {seed: 1, paths: 64, selection_paths: 512, validation_paths: 8}
variants:
  structured: {agent.network.critic: quadratic+mlp}
  structured-running: {agent.network.critic: quadratic+mlp, agent.reward: running}
  structured-no-mirror: {agent.network.critic: quadratic+mlp, agent.mirror: false}
  structured-running-no-mirror:
    {agent.network.critic: quadratic+mlp, agent.reward: running, agent.mirror: false}
  quadratic: {}
  mlp-running: {agent.network.actor: mlp, agent.network.critic: mlp, agent.reward: running}
random:
  points: 8
  space:
    agent.learning_rate: {log_uniform: [3e-4, 5e-3]}
    agent.critic_learning_rate_share: {log_uniform: [0.3, 3]}
    agent.exploration: {log_uniform: [0.3, 3]}
    agent.advantage_memory: {log_uniform: [0.001, 0.05]}
    agent.critic_memory: {log_uniform: [0.003, 0.3]}
    agent.discount: {choice: [0.999, 1]}
