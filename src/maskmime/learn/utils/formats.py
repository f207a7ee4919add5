"""Which parts of the networks each format of the weights added."""

_ADDED = {"frame": 4, "gravity": 4, "loads": 5, "near_goals": 5, "leg_estimator": 5, "idle": 5}


def added_in(name: str) -> int:
    """The first format that has a tensor of this name, or zero if the oldest that can be read has it."""
    return max(_ADDED.get(part, 0) for part in name.split("."))
