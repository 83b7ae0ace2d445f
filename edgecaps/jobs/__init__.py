"""What the commands do, as functions with typed results. The commands only parse, call and print."""
