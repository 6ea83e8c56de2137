# The best PPO without twins that a search of 80 points found, at the published 4M transitions.
# train/plain-search-1.yaml and -2.yaml are that search.
extends: quadratic
agent:
  paired: false
  learning_rate: 5.7e-3
  critic_learning_rate_share: 1.2
  exploration: 1.9
  final_exploration_share: 0.35
  advantage_memory: 0.0011
  critic_memory: 0.055
  network:
    critic: quadratic+mlp
