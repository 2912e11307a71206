"""What every other folder stands on: flat geometry, kernels, threads, limits and options."""
