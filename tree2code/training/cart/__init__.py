"""CART, a whole level of the tree at a time."""
