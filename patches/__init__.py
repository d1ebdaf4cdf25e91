"""gpubuild's changes to upstream sources, with one folder for each package."""
