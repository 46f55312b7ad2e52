"""The door that hooks come through."""
