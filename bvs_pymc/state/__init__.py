"""The state of a time series: its components, their priors, and the time axis. No sampling."""
