"""The sizes that batches are padded to."""


def round_up(count: int, step: int) -> int:
    """Matrix kernels are compiled for each shape, so batches are padded to a few sizes."""
    return -(-count // step) * step
