"""What is made of the regions once they are found: a least size, markers, classes and objects."""
