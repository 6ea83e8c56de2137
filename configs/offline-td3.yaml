# TD3 on the log in data.path, with nothing to keep it near the data.
agent:
  name: offline_td3
  network:
    actor: gains
training:
  transitions: 8e6
