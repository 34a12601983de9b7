"""Agents' logs in, transcripts out. The format is recognised from the content."""
