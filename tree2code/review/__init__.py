"""What people need around a model: decisions, reasons, checks, explanations, monitoring and changes."""
