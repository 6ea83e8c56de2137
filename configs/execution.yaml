# The default learner selling a position.
game:
  name: execution
