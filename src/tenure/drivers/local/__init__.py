"""Runs jobs as processes of this machine. docs/jobs.md says how."""

from tenure.drivers.local.driver import LocalDriver

__all__ = ["LocalDriver"]
