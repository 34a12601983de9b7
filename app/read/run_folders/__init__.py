"""What lies beside a run's log: its checkpoints, its settings and its supervised attempts."""
