# These build for minutes. scripts/build-wheels and scripts/test-all run them by name.
collect_ignore = ["wheels", "from_source"]
