"""All of a project's SQL. Each module owns some tables."""
