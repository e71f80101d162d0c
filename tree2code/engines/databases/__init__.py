"""Connections to databases, in this process or on a server."""
