"""What `mb import` does with a transcript once a host has read it: join its parts, and bring its record up to date."""
