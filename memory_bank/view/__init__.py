"""`mb view`: the memory as one self-contained page."""
