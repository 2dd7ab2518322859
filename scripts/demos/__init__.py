"""What the quickstart and the playground do once they are built."""
