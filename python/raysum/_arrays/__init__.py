"""Arrays of any library, on the host, on a device or in a file."""
