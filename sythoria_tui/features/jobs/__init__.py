"""Side jobs, and the list of all jobs."""
