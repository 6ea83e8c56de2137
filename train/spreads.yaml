# The dead zone, and the same networks without it, in games with a spread (docs/paired-ppo.md).
# Run it with tests/ on PYTHONPATH, for the first game.
base: dead-zone
variants:
  signal: {game.name: "curves:Band"}
  option: {game.name: option_hedging}
  broker: {game.half_spread: 0.05, game.steps: 100}
grid:
  agent.distribution: [dead_zone, gaussian]
