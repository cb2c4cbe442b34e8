"""Views for people: each takes a quick look on the leader's thread, and is made elsewhere."""
