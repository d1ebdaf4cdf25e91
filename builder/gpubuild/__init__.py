"""gpubuild builds GPU packages from source into a Python environment. Every change can be undone."""

__version__ = "0.3.0"
