"""What every part uses: argument checks, parallel tasks, progress, files and numba's settings."""
