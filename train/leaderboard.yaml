# Every method on the default game (docs/leaderboard.md).
diagnose: true
variants:
  ppo: {extends: default}
  ppo-held: {agent.decisions: 100, agent.paths: 8, agent.minibatches: 4, agent.exploration: 0.5,
             training.transitions: 40e6}
  reinforce: {extends: reinforce}
  reinforce-no-baseline: {extends: reinforce-no-baseline}
  a2c: {extends: a2c}
  a3c: {extends: a3c}
  trpo: {extends: trpo}
  ddpg: {extends: ddpg}
  td3: {extends: td3}
  sac: {extends: sac}
  dqn: {extends: dqn}
  apg: {extends: apg}
