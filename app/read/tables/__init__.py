"""Containers, each seen as a header and a stream of text cells."""
