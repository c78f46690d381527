"""What a key, a name or a salt is made of."""
