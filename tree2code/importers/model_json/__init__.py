"""Opens our own model files, of today's format and of every released one."""
