"""The executor that drives an agent over the Agent Client Protocol."""
