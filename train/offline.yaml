# Every offline agent on one log (docs/logs.md). First write the log:
#   brokerjax collect noisy-pass-through --out runs/noisy-pass-through.parquet
base: [bc, bcq, cql, iql, offline-td3]
diagnose: true
set:
  data.path: runs/noisy-pass-through.parquet
