"""Measurements on a few images, which settle what the metadata leaves open."""
