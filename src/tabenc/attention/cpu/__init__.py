"""Sparse attention in plain PyTorch. A GPU takes it only where dense attention cannot fit."""
