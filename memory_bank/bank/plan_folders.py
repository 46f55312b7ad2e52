"""Where plans and their runs are kept. The brief looks there before it pays for importing the parser."""

PLANS_FOLDER = "plans"  # in the bank
RUNS_FOLDER = "runs"  # in the private folder
