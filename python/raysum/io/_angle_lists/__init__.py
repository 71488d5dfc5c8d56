"""Lists of angles: where they come from, and whether they are degrees or radians."""
