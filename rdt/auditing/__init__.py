"""Finding and repairing corruption, with no simulator, clean data, settings or torch."""

from rdt.auditing.findings import Findings, load_findings
from rdt.auditing.procedure import audit, require_auditable
from rdt.auditing.screening import fill_unusable

__all__ = ["Findings", "audit", "fill_unusable", "load_findings", "require_auditable"]
