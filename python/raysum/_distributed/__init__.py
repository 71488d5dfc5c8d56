"""Several processes under MPI."""
