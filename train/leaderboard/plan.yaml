# What scripts/leaderboard.py runs. Each method keeps its preset, less what is set here.
set:
  seeds: 4
  training: {transitions: 1000000, steps: 100, validations: 1}
  agent.decisions: null
  evaluation: {paths: 256, selection_paths: 256, validation_paths: 16}
search:  # judged by validation payoff, on a seed that no result uses
  seed: 100
  grid:
    agent.learning_rate: [3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2]
methods:
  ppo: precise
  reinforce: reinforce
  a2c: a2c
  a3c: a3c
  trpo: trpo
  ddpg: ddpg
  td3: td3
  sac: sac
  dqn: dqn
  apg: {extends: apg, agent.paths: 16}
games:
  broker:
    set: {game.name: broker}
    baseline: pass_through
  execution:
    set: {game.name: execution}
    baseline: even
  portfolio:
    set: {game.name: portfolio}
    baseline: even
    without: [dqn]  # it takes one action
  market-making-tight:
    set:
      game: {name: market_making, steps: 500, running_penalty: 1, terminal_penalty: 0.1, inventory_limit: 20}
    baseline: constant
    without: [dqn, apg]  # a fill has no gradient
