"""What a game is: its class, its actions, its checks, and how the simulator steps it."""
