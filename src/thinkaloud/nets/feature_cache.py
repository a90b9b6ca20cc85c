"""What a frozen model made of each distinct input, so that it is run on each only once."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable

import numpy as np


class FeatureCache:
    """In a temporary file, so that memory stays bounded. Features are 16-bit floats."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[bytes, tuple[int, tuple[int, ...]]] = {}  # an offset and a shape
        weakref.finalize(self, self._file.close)

    def features(
        self, inputs: Iterable[bytes], encode: Callable[[list[int]], Iterable[np.ndarray]]
    ) -> list[np.ndarray]:
        """`encode` is given the rows of the inputs that are new."""
        keys = [hashlib.sha256(each).digest()[:16] for each in inputs]
        if new := {key: row for row, key in enumerate(keys) if key not in self._places}:
            for key, features in zip(new, encode(list(new.values())), strict=True):
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(features.astype(np.float16).tobytes())
                self._places[key] = offset, features.shape
        return [self._read(*self._places[key]) for key in keys]

    def _read(self, offset: int, shape: tuple[int, ...]) -> np.ndarray:
        features = np.empty(shape, np.float16)
        self._file.seek(offset)
        self._file.readinto(features.data)
        return features
