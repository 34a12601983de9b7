"""An AI agent's transcript, checked against a COLLAPSE.md policy."""
