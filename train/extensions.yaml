# Paired PPO in markets with no answer key (docs/markets.md). Its rivals are in controllers.yaml.
variants:
  spread: {extends: spread}
  regimes: {extends: regimes}
  unknown-client: {extends: unknown-client}
  summed: {extends: unknown-client, agent.network.information: summed}
