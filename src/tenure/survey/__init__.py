"""How an estate manages its GPUs today: read from its cluster, its provider's pages and its people."""
