"""Commands that failed: which checks still fail, which errors recur, and what cured them."""
