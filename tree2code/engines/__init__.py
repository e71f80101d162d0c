"""What runs generated code: C compilers, databases, and the Scorer."""
