"""Several tags for one row: one copy of the base for each tag, and one question for each row."""
