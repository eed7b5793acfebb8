"""Kernels for steps: forks of warm templates where that is safe, ordinary ones elsewhere."""
