"""Questions that take many judgements, or simulated runs."""
