"""Puts motion onto a user's own character, from its rest pose alone."""
