"""Sight as one ONNX file, which takes a frame and says where the leader is."""
