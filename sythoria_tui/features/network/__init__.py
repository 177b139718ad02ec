"""Which hosts sandboxed commands may reach, and the question for a new one."""
