"""The mutating admission webhook, which makes a GPU pod wait for Tenure. The chart's policy enforces that."""

from tenure.server.webhook.pods import Settings
from tenure.server.webhook.serving import Webhook

__all__ = ["Settings", "Webhook"]
