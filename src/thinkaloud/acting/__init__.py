"""All that a learned agent does outside its networks, in NumPy.

It turns observations and texts into arrays, and scores into thoughts and actions. PyTorch's modules
and an exported agent's graphs are both driven from here.
"""
