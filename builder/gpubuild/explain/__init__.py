"""Names the cause of a fault in a log."""
