# Plain PPO with a recurrent actor and critic, by the published protocol.
extends: paper-ffnn
agent:
  sequence_steps: 25
  network:
    lstm: 32  # in place of the first hidden layer
    hidden: [64]
