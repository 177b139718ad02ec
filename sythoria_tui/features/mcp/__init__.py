"""Listing and restarting the MCP servers."""
