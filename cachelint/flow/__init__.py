"""One function to symbolic values and events, with no knowledge of any other."""
