# Closed-form controllers in the markets of extensions.yaml. Validation payoff picks their cost.
set:
  seeds: 1
  game.steps: 500
  evaluation.paths: 10000
variants:
  spread: {agent.name: hedge, game.half_spread: 0.05, game.cost_exponent: 0.6}
  regimes-fixed: {agent.name: hedge, game.regime_ratio: 2}
  regimes-switching: {agent.name: switching, game.regime_ratio: 2}
  client-nominal: {agent.name: certainty_equivalent, game.client_spread: 0.7, game.client_noise: 5}
  client-kalman: {agent.name: kalman, game.client_spread: 0.7, game.client_noise: 5}
  summed-kalman: {agent.name: kalman, agent.information: summed,
                  game.client_spread: 0.7, game.client_noise: 5}
grid:
  agent.assumed_cost: [0.0012, 0.0015, 0.0018, 0.0022, 0.0028, 0.0036, 0.0048]
