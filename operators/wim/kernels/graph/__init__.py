"""Kernels over link graphs: ranks, components and new links."""
