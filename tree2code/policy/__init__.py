"""From probabilities to decisions: policy files, calibration, cut-offs, overrides and reasons."""
