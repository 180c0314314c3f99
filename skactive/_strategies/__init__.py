"""Strategies: which rows to ask for next. Pure decisions, with no input or output."""
