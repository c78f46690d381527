"""`cachelint.lock`: what each key is made of, so that a change cannot take an input away unnoticed."""
