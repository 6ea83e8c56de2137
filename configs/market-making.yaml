# Paired PPO quoting both sides.
game:
  name: market_making
agent:
  paths: 128
  minibatches: 2
  mirror: false  # a fill is not linear in its shock, so nothing would cancel
  exploration: 0.3
  final_exploration_share: 0.3
  # Fills are rare jumps that carry all the signal. A robust scale or loss would drop them.
  advantage_scaling: standardise
  huber_delta: 0.3
  advantage_memory: 0.001
  critic_memory: 0.1
  learning_rate: 8e-4
  critic_learning_rate_share: 1
  network:
    actor: gains
    splines: false  # nothing soars near the horizon, and a smoother curve is less noisy
training:
  transitions: 64e6
  steps: 280  # noise falls with the number of episodes, however few their steps
