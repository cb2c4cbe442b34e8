"""HTML and terminal views. Nothing is imported here, so a command that prints JSON pays for none of them."""
