"""Observations, masking, networks, learners, checkpoints and export. Only this package imports PyTorch.

Shapes use N for characters, T for frames, B for links, P for points, U for actuators and K for goal tokens.
"""
