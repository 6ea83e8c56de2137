# After the cost has halved: estimate it from one episode's fills and solve again.
game:
  execution_cost: 0.0006
agent:
  name: recalibrate
  base_execution_cost: 0.0012
training:
  transitions: 5000
evaluation:
  paths: 20000
