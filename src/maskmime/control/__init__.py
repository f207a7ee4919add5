"""Goals, scene files and the character that follows them."""
