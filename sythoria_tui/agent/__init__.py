"""The one loop, the tree of agents, their limits and consent."""
