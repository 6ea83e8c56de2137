# Plain PPO with a recurrent actor and critic, by the published protocol.
extends: paper-ffnn
agent:
  sequence_steps: 50
  network:
    lstm: 32
