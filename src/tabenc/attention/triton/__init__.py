"""Sparse attention as Triton kernels. Importing a module here imports Triton."""
