"""Values and tables that every other folder uses."""
