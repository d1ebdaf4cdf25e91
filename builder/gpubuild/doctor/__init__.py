"""Checks of the machine, of the installed copies, and of what has changed under them."""
