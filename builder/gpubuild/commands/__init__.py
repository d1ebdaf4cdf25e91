"""One module for each command. `gpubuild.api` exports their public functions."""
