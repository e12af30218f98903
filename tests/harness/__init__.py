"""Real Stator processes for the API and cluster tests."""
