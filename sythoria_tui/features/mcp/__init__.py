"""Listing and restarting the MCP servers, logging in to them, and their instructions for the model."""
