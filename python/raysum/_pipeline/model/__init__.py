"""The stage that finds the whole object, of which the volume is a part."""
