# Every offline agent, with our critic and with its paper's (docs/logs.md). First write the logs:
#   brokerjax collect noisy-pass-through --out runs/fine.parquet
#   brokerjax collect noisy-pass-through game.steps=50 --out runs/coarse.parquet
set: {data.path: runs/fine.parquet, seeds: 3, evaluation.paths: 1000, training.validations: 4}
variants:
  bc: {extends: bc}
  bcq residual: {extends: bcq, agent.critic_fit: residual}
  cql residual: {extends: cql, agent.critic_fit: residual}
  iql residual: {extends: iql, agent.critic_fit: residual}
  offline-td3 residual: {extends: offline-td3, agent.critic_fit: residual}
  bcq targets: {extends: bcq, agent.critic_fit: targets, training.transitions: 4e6}
  cql targets: {extends: cql, agent.critic_fit: targets, training.transitions: 4e6}
  iql targets: {extends: iql, agent.critic_fit: targets, training.transitions: 4e6}
  offline-td3 targets: {extends: offline-td3, agent.critic_fit: targets, training.transitions: 4e6}
  bcq targets 50: &coarse
    extends: bcq
    agent.critic_fit: targets
    game.steps: 50
    data.path: runs/coarse.parquet
    training.transitions: 2e6
    agent.learning_rate: 4e-4
    agent.target_rate: 0.3
    agent.network.splines: false
  cql targets 50: {<<: *coarse, extends: cql}
  iql targets 50: {<<: *coarse, extends: iql, agent.learning_rate: 1.2e-3}
  offline-td3 targets 50: {<<: *coarse, extends: offline-td3}
