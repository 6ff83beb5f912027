"""What a method's author does: start, lock, test, build and publish it."""
