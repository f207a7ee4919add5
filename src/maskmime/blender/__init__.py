"""The Blender add-on. `addon` runs inside Blender and imports nothing of ours; the rest is its child process.

They share a folder. The add-on writes `job.json` and `job.npz`, and reads `result.json` and `result.npz`. A pose is one
matrix a bone: its change from rest, in Blender's world.
"""
