"""`tenure mcp`: the API as tools for a model. Every limit is the server's; nothing here enforces one."""
