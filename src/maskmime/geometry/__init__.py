"""Rotations and kinematics on NumPy arrays. Quaternions are wxyz; leading axes broadcast."""
