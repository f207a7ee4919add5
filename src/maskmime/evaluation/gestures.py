"""The rules for the behaviours of the arms, under their public name."""

from maskmime.motion.captions.arm_rules import RULES, SETTLING_FRAMES, WINDOW, shows

__all__ = ["RULES", "SETTLING_FRAMES", "WINDOW", "shows"]
