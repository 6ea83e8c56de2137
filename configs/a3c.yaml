# A2C with four workers on stale weights, who apply their gradients in turn.
agent:
  name: a3c
training:
  transitions: 40e6
