"""The gibbs route: one collapsed sweep over the indicators, for any Gaussian regression."""
