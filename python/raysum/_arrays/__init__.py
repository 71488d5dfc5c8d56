"""Arrays of any library, on the host, on a device or in a file, and how the core gets at their memory."""
