"""The studio: a page that edits one scene, and shows the take that is simulated from it."""
