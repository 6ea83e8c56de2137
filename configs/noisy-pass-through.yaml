# For `collect`: 800 episodes of the pass-through hedge, with noise on every action.
agent:
  name: hedge
  rule: pass_through
seeds: 1
collect:
  episodes: 800
  noise: 20
