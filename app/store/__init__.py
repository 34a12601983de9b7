"""What is kept: bundles, the register and drafts."""
