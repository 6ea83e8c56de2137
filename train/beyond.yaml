# Our answers to the questions that the published study leaves open (docs/beyond.md).
variants:
  partial: {extends: partial}
  lstm: {extends: lstm}
  residual: {extends: residual}
  residual-high-cost: {extends: residual, game.execution_cost: 0.0018, evaluation.paths: 4000}
  residual-same-cost: {extends: residual, game.execution_cost: 0.0012, evaluation.paths: 4000}
  recalibrate: {extends: recalibrate}
  recalibrate-noisy: {extends: recalibrate, agent.fill_noise: 0.1}
  recalibrate-high-cost: {extends: recalibrate, game.execution_cost: 0.0018, evaluation.paths: 4000}
claims:
  - {title: "Partial information: LQ loss", published: about 21.8,
     point: partial, measure: lq_loss, below: 0.02}
  - {title: "Partial information, LSTM: LQ loss", published: about 24.2,
     point: lstm, measure: lq_loss, below: 0.12}
  - {title: "Residual, cost 0.0006: gap closed", published: "0.0222",
     point: residual, measure: gap_closed, above: 0.7}
  - {title: "Residual, cost 0.0018: gap closed", published: about 0,
     point: residual-high-cost, measure: gap_closed, above: 0.6}
  - {title: "Residual, cost unchanged: LQ loss saved", published: about 0,
     point: residual-same-cost, measure: lq_loss_saved, above: -0.002}
