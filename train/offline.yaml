# Every offline agent on one log (docs/logs.md). First write the log:
#   brokerjax collect noisy-pass-through --out runs/noisy-pass-through.parquet
set:
  data.path: runs/noisy-pass-through.parquet
diagnose: true
variants:
  bc: {extends: bc}
  bcq: {extends: bcq}
  cql: {extends: cql}
  iql: {extends: iql}
  offline-td3: {extends: offline-td3}
  offline-td3-mlp: {extends: offline-td3, agent.network.critic: mlp, training.transitions: 2e6}
