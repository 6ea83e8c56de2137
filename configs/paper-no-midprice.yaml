# Published ablation: no midprice among the inputs.
extends: paper-ffnn
agent:
  network:
    midprice: false
