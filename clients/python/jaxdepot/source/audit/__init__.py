"""The audit: watch a trace, to learn whether its key can vouch for it."""

from jaxdepot.source.audit.findings import Findings, audited
from jaxdepot.source.audit.observer import unwatched

__all__ = ["Findings", "audited", "unwatched"]
