"""Finding out whether memory works: `mb doctor`, `mb demo` and `mb hook test`."""
