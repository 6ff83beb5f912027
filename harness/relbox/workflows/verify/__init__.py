"""Tools for a method's author: starting, verifying and publishing it."""
