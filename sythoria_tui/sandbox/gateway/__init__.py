"""The ways through the wall of the sandbox: a proxy to the allowed hosts, and local ports in both directions."""
