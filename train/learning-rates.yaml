# A small example: every point shares one compilation.
base: quadratic
set:
  game.steps: 500
  agent.exploration: 0.6
  training.transitions: 4e5
  seeds: 4
grid:
  agent.learning_rate: [2e-4, 6e-4, 2e-3, 6e-3]
  agent.critic_memory: [0.01, 0.03, 0.1, 0.3]
