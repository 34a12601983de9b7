"""Pure measurement: arrays in, frozen dataclasses out. No I/O; randomness comes from a seed."""
