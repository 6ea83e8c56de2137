# The default learner quoting both sides, for longer, since fills are rare.
game:
  name: market_making
training:
  transitions: 64e6
  steps: 280  # noise falls with the number of episodes, however few their steps
