"""What the tests share: a scratch machine, and a stand-in for Cursor."""
