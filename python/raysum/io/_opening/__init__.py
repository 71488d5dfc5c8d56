"""Makes a `ScanFile` of a reader's description and the caller's options."""
