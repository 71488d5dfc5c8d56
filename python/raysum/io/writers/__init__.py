"""A writer for each format. To add one, write a module that defines a `Format`, and list it in `formats.FORMATS`."""
