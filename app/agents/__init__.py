"""Agent runs against a COLLAPSE.md policy: the checks, their result and its wording."""
