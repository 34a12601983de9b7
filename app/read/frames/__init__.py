"""Data that is held in memory or by an engine, and lies in no file."""
