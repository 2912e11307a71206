"""`vectorize` and its kin: the job, and who runs its windows."""
