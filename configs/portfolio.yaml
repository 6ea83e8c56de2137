# The default learner trading three assets.
game:
  name: portfolio
