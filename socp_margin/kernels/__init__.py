"""Kernels, and the explicit features that turn a kernel problem into a linear one."""
