"""What people read about a model and its rows: checks, monitoring, changes, explanations and a draft policy."""
