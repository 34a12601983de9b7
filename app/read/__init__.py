"""Users' files in, the core's inputs out. All guessing happens here, and is reported."""
