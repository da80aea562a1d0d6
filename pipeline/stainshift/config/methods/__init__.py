"""The built-in methods' settings. Every module here is found and loaded by `config.registry`."""
