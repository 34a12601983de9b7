"""All that is known about the formats of earlier releases."""

from .bundles import document_of, has_usable_states, is_older, may_be_unsigned
from .inheriting import previous_audit_from_record

__all__ = [
    "document_of",
    "has_usable_states",
    "is_older",
    "may_be_unsigned",
    "previous_audit_from_record",
]
