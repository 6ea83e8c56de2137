# Published ablation: the reward multiplied by 100.
extends: paper-ffnn
agent:
  reward_scale: 100
