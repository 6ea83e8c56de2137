# Published ablation: the reward without its second-order terms.
extends: paper-ffnn
agent:
  reward: first_order
