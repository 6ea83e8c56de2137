# Paired PPO with one ingredient removed at a time (docs/paired-ppo.md).
base: default
set:  # the networks with the hint, which the table was measured with
  agent.network: {urgency: true, splines: false, actor_mlp_share: 0.1}
  agent.minibatches: 20
variants:
  everything: {}
  no-mirror: {agent.mirror: false}
  ordinary-critic-loss: {agent.paired_critic: false}
  no-twins: {agent.paired: false}
  mlp-critic: {agent.network.critic: mlp}
  mlp-actor: {agent.network.actor: mlp}
  no-urgency: {agent.network.urgency: false}
  running-reward: {agent.reward: running}
  narrow-exploration: {agent.exploration: 0.031, agent.final_exploration_share: 1}
  squared-critic-loss: {agent.huber_delta: 1}
