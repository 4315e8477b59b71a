"""GSN: turns as the nodes of a graph, for replies and for emotions."""
