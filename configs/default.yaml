# Paired PPO for any game: set game.name, and its settings suit themselves to it.
# `brokerjax train --print-config` shows what they come to.
agent:
  name: ppo
