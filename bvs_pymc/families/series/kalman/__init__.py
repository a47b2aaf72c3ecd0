"""The Kalman filter and smoother, for both samplers."""
