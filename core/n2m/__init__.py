"""Noise-to-meaning loops: the paper's premises, simulated. Illustrations, never evidence."""
