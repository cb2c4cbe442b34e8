"""The outside world, behind small protocols: what runs jobs, and what it knows of the GPUs."""
