"""What earlier releases stored, brought to the formats of this one."""
