"""The structural time series: each model scored on a dense Gaussian."""
