"""Traces, in which each model call is a span that repeats the history."""
