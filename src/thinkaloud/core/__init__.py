"""Records and contracts that every other package shares. Nothing here imports torch."""
