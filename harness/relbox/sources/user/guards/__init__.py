"""The checks that keep the future out of labels and features."""
