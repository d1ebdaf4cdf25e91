"""All that differs between operating systems, compilers and binary formats."""
