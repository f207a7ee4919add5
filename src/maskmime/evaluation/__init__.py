"""The papers' protocols, run on the exported graphs just as users run them."""
