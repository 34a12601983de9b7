"""Transcripts and a policy in; findings, their wording and their JSON out."""
