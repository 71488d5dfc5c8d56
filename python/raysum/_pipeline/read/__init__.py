"""The stage that reads a scan's images."""
