"""Many runs at once, on this machine or on Slurm. A sweep keeps no state of its own: the records are the state."""
