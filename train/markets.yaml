# Paired PPO, untouched, in markets that differ in one thing (docs/paired-ppo.md).
base: quadratic
set:
  game.action_limit: null
  seeds: 2
variants:
  half-cost: {game.execution_cost: 0.0006}
  double-cost: {game.execution_cost: 0.0024}
  half-signal-volatility: {game.signal_volatility: 0.5}
  double-signal-volatility: {game.signal_volatility: 2}
  half-flow-volatility: {game.flow_volatility: 50}
  double-flow-volatility: {game.flow_volatility: 200}
  half-signal-reversion: {game.signal_reversion: 2.5}
  double-signal-reversion: {game.signal_reversion: 10}
  half-flow-reversion: {game.flow_reversion: 7.5}
  double-flow-reversion: {game.flow_reversion: 30}
  resilience-3: {game.resilience: 3}
  running-penalty: {game.broker_running_penalty: 0.01}
  horizon-2: {game.horizon: 2}
  inventory-3: {game.initial_broker_inventory: 3}
  500-steps: {game.steps: 500}
