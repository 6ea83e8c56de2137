# Every experiment of Wong and Campajola (arXiv:2610.03598); see docs/published-study.md.
# Each claim's test states the study's conclusion, and was fixed before the campaign was run.
# The LSTMs have 16 units, not their presets' 256, which would take over a day of one CPU core.
variants:
  paper-ffnn: {extends: paper-ffnn}
  paper-ffnn-no-flow: {extends: paper-ffnn-no-flow}
  paper-first-order: {extends: paper-first-order}
  paper-no-midprice: {extends: paper-no-midprice}
  paper-reward-x100: {extends: paper-reward-x100}
  paper-shaping: {extends: paper-shaping}
  paper-ffnn-partial: {extends: paper-ffnn-partial}
  raw-inputs: {extends: paper-no-midprice, agent.network.scale_inputs: false}
  paper-lstm: {extends: paper-lstm, agent.network.lstm: 16}
  paper-lstm-no-flow: {extends: paper-lstm-no-flow, agent.network.lstm: 16}
  paper-lstm-partial: {extends: paper-lstm-partial, agent.network.lstm: 16}
  paper-supervised-ffnn: {extends: paper-supervised-ffnn}
  paper-supervised-ffnn-no-flow: {extends: paper-supervised-ffnn-no-flow}
  paper-supervised-lstm: {extends: paper-supervised-lstm, agent.network.lstm: 16}
  paper-supervised-lstm-no-flow: {extends: paper-supervised-lstm-no-flow, agent.network.lstm: 16}
  certainty-equivalent: {extends: certainty-equivalent}
  paper-residual: {extends: paper-residual}
  paper-residual-same-cost: {extends: paper-residual-same-cost}
  paper-residual-high-cost: {extends: paper-residual-high-cost}
  paper-residual-wider: {extends: paper-residual-wider}
claims:
  - {title: "No flow: FFNN comes near the optimum (LQ loss)", published: 0.045 ± 0.031,
     point: paper-ffnn-no-flow, measure: lq_loss, below: 0.12}
  - {title: "No flow: FFNN action RMSE", published: 5.494 ± 2.163,
     point: paper-ffnn-no-flow, measure: action_rmse, below: 10}
  - {title: "No flow: LSTM is worse (RMSE less FFNN's)", published: "10.81",
     point: paper-lstm-no-flow, minus: paper-ffnn-no-flow, measure: action_rmse, above: 0}
  - {title: Clipped reference's payoff, published: "0.1303",
     point: paper-ffnn, measure: reference.sample_payoff, covers: 0.1303}
  - {title: FFNN loses money (payoff), published: "-7.060",
     point: paper-ffnn, measure: sample_payoff, below: 0}
  - {title: FFNN action RMSE, published: "20.449",
     point: paper-ffnn, measure: action_rmse, above: 10}
  - {title: LSTM loses money (payoff), published: "-39.194",
     point: paper-lstm, measure: sample_payoff, below: 0}
  - {title: LSTM action RMSE, published: "31.284",
     point: paper-lstm, measure: action_rmse, above: 10}
  - {title: "Supervised FFNN, no flow: fits held-out paths (RMSE)", published: "2.31",
     point: paper-supervised-ffnn-no-flow, measure: held_out_rmse, below: 5}
  - {title: "Supervised FFNN, no flow: stays accurate when driving", published: "2.06",
     point: paper-supervised-ffnn-no-flow, measure: action_rmse, below: 5}
  - {title: "Supervised LSTM, no flow: fits held-out paths", published: "2.62",
     point: paper-supervised-lstm-no-flow, measure: held_out_rmse, below: 5}
  - {title: "Supervised LSTM, no flow: fails when driving", published: 11.85 to 339.70,
     point: paper-supervised-lstm-no-flow, measure: action_rmse, above: 5}
  - {title: "Supervised FFNN, with flow: fits held-out paths", published: not run,
     point: paper-supervised-ffnn, measure: held_out_rmse, below: 5}
  - {title: "Supervised FFNN, with flow: stays accurate when driving", published: not run,
     point: paper-supervised-ffnn, measure: action_rmse, below: 5}
  - {title: "Supervised LSTM, with flow: fits held-out paths", published: not run,
     point: paper-supervised-lstm, measure: held_out_rmse, below: 5}
  - {title: "Supervised LSTM, with flow: fails when driving", published: not run,
     point: paper-supervised-lstm, measure: action_rmse, above: 5}
  - {title: Dropping the second-order terms changes little (payoff), published: "1.48 [-7.34, 10.31]",
     point: paper-first-order, minus: paper-ffnn, measure: sample_payoff, covers: 0}
  - {title: Dropping the midprice changes little, published: "-1.09 [-8.56, 6.37]",
     point: paper-no-midprice, minus: paper-ffnn, measure: sample_payoff, covers: 0}
  - {title: Reward × 100 hurts, published: "-29.24 [-33.93, -24.54]",
     point: paper-reward-x100, minus: paper-ffnn, measure: sample_payoff, below: 0}
  - {title: Exact shaping changes little, published: "1.57 [-5.00, 8.14]",
     point: paper-shaping, minus: paper-ffnn, measure: sample_payoff, covers: 0}
  - {title: Shaping raises reward volatility (ratio), published: about 1.75,
     point: paper-shaping, over: paper-ffnn, measure: curve.reward_volatility, above: 1}
  - {title: The critic explains most of the return's variance, published: "0.93",
     point: paper-ffnn, measure: diagnosis.explained_variance, above: 0.5}
  - {title: "The critic ranks like a coin (centred)", published: "0.517",
     point: paper-ffnn, measure: diagnosis.ranking.centred.accuracy, covers: 0.5}
  - {title: "The same, where Monte Carlo is decisive", published: "0.493",
     point: paper-ffnn, measure: diagnosis.ranking.centred.decisive.accuracy, covers: 0.5}
  - {title: Its correlation with the truth is weak (Pearson), published: "0.216",
     point: paper-ffnn, measure: diagnosis.ranking.centred.pearson, below: 0.5}
  - {title: Its correlation with the truth is weak (Spearman), published: "0.053",
     point: paper-ffnn, measure: diagnosis.ranking.centred.spearman, below: 0.5}
  - {title: The filter recovers the signal (RMSE), published: "0.0141",
     point: certainty-equivalent, measure: signal_rmse, below: 0.02}
  - {title: The certainty-equivalent rule is near the optimum (LQ loss), published: "0.00061",
     point: certainty-equivalent, measure: lq_loss, below: 0.01}
  - {title: "Partial information: FFNN loses money (payoff)", published: "-21.680",
     point: paper-ffnn-partial, measure: sample_payoff, below: 0}
  - {title: "Partial information: LSTM loses money", published: "-24.108",
     point: paper-lstm-partial, measure: sample_payoff, below: 0}
  - {title: "Residual, cost 0.0006: gains on the frozen rule", published: "0.00519 [0.00296, 0.00743]",
     point: paper-residual, measure: sample_payoff_gain, above: 0}
  - {title: "It closes little of the gap (published form)", published: "0.0222",
     point: paper-residual, measure: payoff_gap_closed, below: 0.1}
  - {title: "It closes little of the gap (LQ loss)", published: not given,
     point: paper-residual, measure: gap_closed, below: 0.1}
  - {title: Its largest correction is small, published: "1.41",
     point: paper-residual, measure: largest_correction, below: 5}
  - {title: Few of its actions are clipped (share), published: "0.00029",
     point: paper-residual, measure: clipped_share, below: 0.01}
  - {title: "Residual, cost 0.0012: no gain", published: "0.00019 [-0.00041, 0.00079]",
     point: paper-residual-same-cost, measure: sample_payoff_gain, covers: 0}
  - {title: "Residual, cost 0.0018: no gain", published: "0.00019 [-0.00034, 0.00071]",
     point: paper-residual-high-cost, measure: sample_payoff_gain, covers: 0}
  - {title: Wider exploration lowers the residual's payoff, published: lower on all seeds,
     point: paper-residual-wider, minus: paper-residual, measure: sample_payoff, below: 0}
