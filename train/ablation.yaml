# Paired PPO with one ingredient removed at a time (docs/paired-ppo.md).
# scripts/retune.py chose each row's learning rate and exploration.
base: quadratic
variants:
  everything: {agent.learning_rate: 0.0005, agent.exploration: 1.8}
  no-mirror: {agent.mirror: false, agent.learning_rate: 0.0005, agent.exploration: 1.8}
  ordinary-critic-loss: {agent.paired_critic: false, agent.learning_rate: 0.005, agent.exploration: 0.6}
  no-twins: {agent.paired: false, agent.learning_rate: 0.0016, agent.exploration: 1.8}
  mlp-critic: {agent.network.critic: mlp, agent.learning_rate: 0.0016, agent.exploration: 0.6}
  mlp-actor: {agent.network.actor: mlp, agent.learning_rate: 0.0016, agent.exploration: 1.8}
  no-splines: {agent.network.splines: false, agent.learning_rate: 0.0016, agent.exploration: 0.6}
  running-reward: {agent.reward: running, agent.learning_rate: 0.0016, agent.exploration: 1.8}
  squared-critic-loss: {agent.huber_delta: 1, agent.learning_rate: 0.0016, agent.exploration: 1.8}
