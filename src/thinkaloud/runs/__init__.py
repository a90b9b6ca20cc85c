"""A run: its folder, its checkpoints, and the agent that they hold."""
