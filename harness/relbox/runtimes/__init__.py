"""Where a method runs: a container or a local process, behind one interface."""
