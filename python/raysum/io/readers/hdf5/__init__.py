"""HDF5 files. `nexus` is the reader, and the other modules are its parts."""
