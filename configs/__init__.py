"""The presets, installed as `brokerjax.configs`."""
