"""The stage that settles the geometry."""
