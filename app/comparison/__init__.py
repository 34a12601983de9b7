"""Runs, and the settings that they stand for, side by side."""
