"""The public functions: adapters on the way in, kernels, and adapters on the way out."""
