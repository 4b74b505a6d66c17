"""One module for each group of commands. Each has ``register(commands)`` and imports the service only when run."""
