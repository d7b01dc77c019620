"""The commands that fit skregion's weights and constants to simulated scenes. They are not in the wheel."""
