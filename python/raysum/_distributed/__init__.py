"""Several processes under MPI, which are called ranks.

No rank may wait for ever for one that has failed, so an error goes one of two ways:

- In work that each rank does alone, inside `Ranks.together`, it is raised on all ranks, and can be caught.
- Anywhere else the others may be waiting for this rank's messages, so `ending.end_job` prints it and ends the job.
"""
