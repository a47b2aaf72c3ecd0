"""The three routes' machinery. No engine knows a family, or imports another."""
