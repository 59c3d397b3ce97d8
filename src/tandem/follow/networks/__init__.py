"""Each network, written once. PyTorch trains it, and ONNX Runtime runs it."""
