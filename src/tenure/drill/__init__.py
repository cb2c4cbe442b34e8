"""A scenario run as real jobs on a real scheduler, and judged by the same accounting as a rehearsal."""
