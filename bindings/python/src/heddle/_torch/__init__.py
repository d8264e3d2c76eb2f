"""PyTorch as a front end. Nothing imports this package, and so PyTorch, until it is needed."""
