"""Build GPU packages from source into an environment, without ever breaking it."""

__version__ = "0.3.0"
