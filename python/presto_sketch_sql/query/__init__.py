"""Translates a statement's tree: resolves its names, finds its types, and applies the table."""
