"""Translates Presto and Trino queries with sketches for ClickHouse. What is not proven is refused."""
