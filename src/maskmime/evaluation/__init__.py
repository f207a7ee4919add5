"""The papers' protocols, and beside them stricter measures of what a user meets. All run the exported graphs."""
