"""The public functions, which wire the other packages together.

Each is also a command: its positional-only parameters are the command's arguments and its
docstring is the help. Torch is imported inside the functions, so help and data commands start fast.
"""
