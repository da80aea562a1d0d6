"""The networks and recipes of the built-in methods. Their settings are in `config.methods`."""
