"""Rails for AI models: what each may do, what it proposed, and the checks that hold it to that."""
