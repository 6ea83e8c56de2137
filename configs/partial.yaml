# Paired PPO that sees neither the signal nor informed inventory, and keeps its own books.
extends: precise
agent:
  mirror: false  # the signal's shock is not seen until later, so there is nothing to cancel
  network:
    information: partial
    books: flow+inventory
training:
  transitions: 16e6
evaluation:
  paths: 4000
