"""General services: child processes, probe scripts, the cache, scratch folders and file locks."""
