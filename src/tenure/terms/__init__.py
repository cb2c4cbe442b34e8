"""What the contract means. The allocator keeps these rules and accounting judges by them."""
