"""Simplify: decide, once for each shared arc, which of its corners stay."""
