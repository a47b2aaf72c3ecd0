"""The gibbs route: collapsed moves among the models of a Gaussian regression."""
