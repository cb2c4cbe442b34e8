"""The routes, by topic. Each says which action it needs and hands over to the service."""
