"""`mb list`: what the memory holds, by kind. Every row has an `id` that `mb show` takes."""
