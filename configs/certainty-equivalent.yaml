# The controller that infers the hidden state from the informed trader's known rule.
agent:
  name: certainty_equivalent
seeds: 1  # it learns nothing, so all seeds would be alike
evaluation:
  paths: 4000
