"""Pages and pictures of episodes and runs."""
