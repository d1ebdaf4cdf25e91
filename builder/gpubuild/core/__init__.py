"""Data types, tables and small helpers that the rest of gpubuild shares."""
