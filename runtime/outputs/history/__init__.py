"""What has happened in a run, for the outputs that explain it: pages, tables, maps and scores."""
