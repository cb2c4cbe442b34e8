"""Governing a Kubernetes cluster: its nodes are the pool, and its gated pods the jobs."""
