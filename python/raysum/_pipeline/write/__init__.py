"""The stage that writes the volume, its settings and its preview."""
