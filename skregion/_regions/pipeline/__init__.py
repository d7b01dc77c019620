"""The recipes that put the phases in order."""
