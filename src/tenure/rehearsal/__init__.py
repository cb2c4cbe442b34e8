"""A simulated world for the engine: applications, hosts, a fabric, and what goes wrong with them."""
