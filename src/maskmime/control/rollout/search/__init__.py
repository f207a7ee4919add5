"""The search for the closest physical version of a clip."""

from maskmime.control.rollout.search.backtracking import DEFAULT_EFFORT, Progress, check_effort, search_clip

__all__ = ["DEFAULT_EFFORT", "Progress", "check_effort", "search_clip"]
