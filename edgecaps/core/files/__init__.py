"""Reading users' tables, and writing files without losing or leaking anything."""
