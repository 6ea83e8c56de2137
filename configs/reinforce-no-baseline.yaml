# REINFORCE with no learned baseline.
extends: reinforce
agent:
  baseline: false
