"""Reads the part of Trino's grammar that can be translated, and keeps each construct's place and spelling."""
