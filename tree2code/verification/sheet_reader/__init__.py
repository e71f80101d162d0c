"""Reads a rule sheet back into rules that can be run. It shares no logic with the sheet's writer."""
