"""Running policies: one step, one agent, or many episodes."""
