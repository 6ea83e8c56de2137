# Plain PPO with a recurrent actor and critic, by the published protocol and sb3-contrib's defaults.
# A seed takes hours on a CPU, so train/paper.yaml trains a smaller one.
extends: paper-ffnn
agent:
  minibatches: 40  # each is one sequence, of the length nearest to 128 that divides an episode
  sequence_steps: 125
  network:
    lstm: 256
