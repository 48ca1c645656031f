"""Request bodies, responses and errors, as every route handles them."""
