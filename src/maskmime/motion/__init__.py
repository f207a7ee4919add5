"""Clips, their file formats, and retargeting."""
