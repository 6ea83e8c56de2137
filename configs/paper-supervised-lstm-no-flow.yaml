# The published supervised fit of the LSTM, with no uninformed flow.
extends: paper-supervised-lstm
game:
  flow_volatility: 0
