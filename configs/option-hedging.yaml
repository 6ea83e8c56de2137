# Paired PPO with a dead zone hedging a sold call, judged by a grid.
extends: dead-zone
game:
  name: option_hedging
