"""Running systems. Every request made here is a read."""
