"""The projector and its linear maps."""
