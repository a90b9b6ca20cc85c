"""Telling a camera's frames from other arrays, and bringing them to one size and scale."""

import numpy as np

type Shape = tuple[int, ...]
type Range = tuple[float, float]

LARGEST_SYMBOL = 63  # a grid of integers that go higher holds measurements, not symbols
LARGEST_EXACT = 2**24  # of the whole numbers that a float32 holds
IMAGE_SIZE = 96  # pixels on the shorter side, to which a camera's frames are shrunk
BYTES: Range = (0.0, 255.0)
UNIT_RANGES: tuple[Range, ...] = ((0.0, 1.0), (-1.0, 1.0))
STANDARDISED: Range = (-4.0, 4.0)  # for frames whose space has no bounds


def channels_last(frame: np.ndarray) -> np.ndarray:
    """[H, W, C] from an image of any layout. Of a stack of colour frames, the last."""
    frame = frame[-1] if frame.ndim == 4 else np.atleast_3d(frame)
    return np.moveaxis(frame, 0, 2) if frame.shape[0] < frame.shape[2] else frame


def _side_and_channels(shape: Shape) -> tuple[int, int]:
    height, width, channels = channels_last(np.broadcast_to(0, shape)).shape
    return min(height, width), channels


def is_colour_frame(shape: Shape) -> bool:
    return len(shape) == 3 and _side_and_channels(shape)[1] == 3 and is_frame(shape, BYTES)


def shrunk_shape(shape: Shape, side: int | None) -> Shape:
    """[H, W, C] in a frame's proportions, with at most `side` pixels on its shorter side."""
    height, width, channels = channels_last(np.broadcast_to(0, shape)).shape
    scale = min(1, side / min(height, width)) if side else 1
    return round(height * scale), round(width * scale), channels


def shrinks_to(shape: Shape, small: Shape) -> bool:
    return is_colour_frame(shape) and shrunk_shape(shape, min(small[:2])) == small


def shrink(frames: np.ndarray, shape: Shape) -> np.ndarray:
    """Colour frames of bytes, with each new pixel the mean of those that it covers."""
    from PIL import Image  # only here, as it would slow the start of every command

    small = np.empty((len(frames), *shape), np.uint8)
    for at, frame in enumerate(frames):
        picture = Image.fromarray(channels_last(frame))
        small[at] = np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BOX))
    return small


def guess_kind(shape: Shape, lows: np.ndarray, highs: np.ndarray, whole: bool, floats: bool) -> str:
    """`grid`, `image` or `number`, from the least and greatest values along the last axis."""
    low, high = np.nanmin(lows), np.nanmax(highs)
    if len(shape) > 1 and not floats and low >= 0 and high <= 255:
        if _is_grid(shape[-3:], highs):
            return "grid" if len(shape) < 4 else "number"
        return "image" if len(shape) < 4 or is_frame(shape, BYTES) else "number"
    exact = floats or (low >= 0 and high <= LARGEST_EXACT)
    return "image" if exact and is_frame(shape, pixel_range(low, high, whole)) else "number"


def _is_grid(shape: Shape, highs: np.ndarray) -> bool:
    """Whether integers from 0 to `highs`, along the last axis, are symbols and not a dim frame.

    Frames are larger than most grids, and even dim ones have many levels, in every colour.
    """
    (side, channels), high = _side_and_channels(shape), highs.max()
    if channels in (3, 4) and side >= 8:
        return high <= 1 or (side < 32 and high < 16 and highs.min() < 8)
    return high <= (LARGEST_SYMBOL if side < 16 else 15)


def pixel_range(low: float, high: float, whole: bool) -> Range:
    """The usual scale that holds these values, or else their own."""
    if not max(-low, high) < 1e30:  # infinite, or the largest float
        return STANDARDISED
    usual = (*UNIT_RANGES, BYTES) if whole or high > LARGEST_SYMBOL else UNIT_RANGES
    own = float(min(0, low)), float(high)
    return next(((a, b) for a, b in usual if a <= low and high <= b), own)


def is_frame(shape: Shape, pixels: Range) -> bool:
    """Whether an array that isn't one frame of bytes is an image, and not a table of numbers."""
    if len(shape) not in (2, 3, 4):
        return False
    side, channels = _side_and_channels(shape)
    if len(shape) == 4 and channels > 4:
        return False
    return side >= (8 if channels in (3, 4) else 16 if pixels in (*UNIT_RANGES, BYTES) else 32)


def rescale(frames: np.ndarray, pixels: Range, dtype: str) -> np.ndarray:
    """Frames on the scale `pixels`, from bytes or from floats between 0 and 1."""
    if not frames.size or (pixels == BYTES and frames.dtype.kind != "f"):
        return frames
    rows = frames.reshape(len(frames), -1)
    lows, highs = rows.min(1), rows.max(1)
    whole = (rows == rows.round()).all(1)
    ambiguous = whole & (lows >= 0) & (highs == 1)
    if pixels == BYTES:
        other = ~whole & (lows >= 0) & (highs <= 1)
        refused = (ambiguous & (dtype == "uint8")) | (lows < 0) & (highs <= 1)
    elif pixels in UNIT_RANGES:
        other = whole & (lows >= 0) & (highs <= 255) & ((highs > 1) | (frames.dtype == np.uint8))
        beyond = (lows < pixels[0] - 0.5) | (highs > 2)
        refused = (ambiguous & other) | (beyond & ~other)
    else:
        return frames
    if refused.any():
        raise ValueError(
            f"its pixels are {frames.dtype} from {lows[refused][0]:g} to {highs[refused][0]:g}, "
            f"and should be {dtype} on the scale of {pixels[0]:g} to {pixels[1]:g}"
        )
    if not other.any():
        return frames
    low, high = pixels
    scaled = rows * 255 if pixels == BYTES else low + rows / 255 * (high - low)
    scaled = scaled.round() if dtype == "uint8" else scaled
    return np.where(other[:, None], scaled, rows).reshape(frames.shape)
