# Mean against spread of P&L as the running penalty rises (docs/logs.md). `brokerjax report` draws it.
base: default  # or the file that `calibrate` wrote
variants:
  exact: {agent.name: hedge, seeds: 1}
  learnt: {seeds: 3}
risk: [0, 10, 30, 100, 300, 1000]
