"""The stage that makes the slices."""
