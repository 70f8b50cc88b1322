"""Compiles and checks a user's own Operator."""
