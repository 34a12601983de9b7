"""Running a trainer, and taking it back to a checkpoint when it breaks."""
