# The default learner hedging a sold call, judged by a grid.
game:
  name: option_hedging
