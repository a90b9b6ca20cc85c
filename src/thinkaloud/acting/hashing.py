"""Hashes and hash tables for compiled kernels, where Numba's own dict is slow."""

import numpy as np
from numba import njit


@njit(cache=True)
def mix(first: int, second: int) -> int:
    """The hash of a pair of hashes."""
    mixed = (first ^ (first >> 29)) * 0x2545F4914F6CDD1D + second
    return (mixed ^ (mixed >> 32)) * 0x1B03738712FAD5C9 + 1


@njit(cache=True)
def new_table(keys: int) -> np.ndarray:
    """A hash table with room for so many keys. A row is a key, or 0, and two values."""
    size = 16
    while size < 2 * keys:
        size *= 2
    return np.zeros((size, 3), np.int64)


@njit(cache=True)
def find_row(table: np.ndarray, key: int) -> int:
    """The key's row, or the empty one in which it belongs."""
    row = (key >> 20) & (len(table) - 1)
    while table[row, 0] != key and table[row, 0] != 0:
        row = (row + 1) & (len(table) - 1)
    return row


@njit(cache=True)
def add_key(table: np.ndarray, key: int) -> bool:
    """Whether the key is new."""
    row = find_row(table, key)
    is_new = table[row, 0] == 0
    table[row, 0] = key
    return is_new
