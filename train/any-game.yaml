# The default learner, and apg, with nothing set but the game (docs/default.md).
# Run it with tests/ and scripts/ on PYTHONPATH, for the games that are not built in.
variants:
  band: {game.name: "curves:Band"}
  option: {game.name: option_hedging}
  spread: {game.half_spread: 0.05, game.steps: 100}
  investor: {game.name: "held_out:Investor"}
  battery: {game.name: "held_out:Battery"}
  bonus: {game.name: "held_out:Bonus"}
  pendulum: {game.name: "gymnax:Pendulum-v1"}
  mountain-car: {game.name: "gymnax:MountainCarContinuous-v0"}
  band-apg: {game.name: "curves:Band", agent.name: apg}
  option-apg: {game.name: option_hedging, agent.name: apg}
  execution: {game.name: execution, training.transitions: 8e6}
  portfolio: {game.name: portfolio, training.transitions: 8e6}
  market-making: {game.name: market_making, training.transitions: 64e6}
