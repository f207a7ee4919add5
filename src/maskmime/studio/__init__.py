"""The studio: a page, built on viser, that directs a `LiveScene`."""
