"""What each command does, built from the layers below. Nothing here parses arguments."""
