"""The ways into a dataset from users' own logs, arrays and loops, and back out."""
