"""Installs and removes packages. No other part of gpubuild changes an environment."""
