"""Tables of label images, and what else is made of them."""
