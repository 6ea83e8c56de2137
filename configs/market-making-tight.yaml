# Paired PPO quoting both sides where inventory is dear.
extends: market-making
game:
  steps: 500
  running_penalty: 1
  terminal_penalty: 0.1
  inventory_limit: 20
