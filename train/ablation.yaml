# Paired PPO with one ingredient removed at a time (docs/paired-ppo.md).
# scripts/retune.py chose each row's learning rate and exploration.
base: default
variants:
  everything: {}
  no-mirror: {agent.mirror: false}
  ordinary-critic-loss: {agent.paired_critic: false}
  no-twins: {agent.paired: false}
  mlp-critic: {agent.network.critic: mlp}
  mlp-actor: {agent.network.actor: mlp}
  no-splines: {agent.network.splines: false}
  running-reward: {agent.reward: running}
  squared-critic-loss: {agent.huber_delta: 1}
