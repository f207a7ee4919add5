"""The behaviours that text can ask for, where clips show them, and model-labelled captions for those stretches."""
