# The published supervised fit of the FFNN, with no uninformed flow.
extends: paper-supervised-ffnn
game:
  flow_volatility: 0
