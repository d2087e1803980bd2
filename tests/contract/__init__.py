"""What a release has promised: its public names, and all that it stored."""
