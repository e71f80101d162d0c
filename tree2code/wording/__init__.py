"""Numbers, names and conditions in English, for the rule sheet, the reports and the commands."""
