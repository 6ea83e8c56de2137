# Paired PPO on the full grid at the published budget, 4M transitions a seed.
# Every other key has its default: `brokerjax train --print-config` lists them.
agent:
  name: ppo
