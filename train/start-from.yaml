# What starting from a trained policy saves after a change of cost (docs/beyond.md). First train it:
#   brokerjax train precise --out runs/precise
base: precise
set:
  seeds: 3
  training.transitions: 2e6
  evaluation: {paths: 1000, selection_paths: 256}
variants:
  afresh: {}
  carried-on: {training.start_from: runs/precise}
grid:
  game.execution_cost: [0.0006, 0.0018]
