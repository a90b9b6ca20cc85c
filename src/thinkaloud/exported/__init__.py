"""Exported agents: ONNX Runtime in the place of PyTorch's modules, driven by `acting`."""
