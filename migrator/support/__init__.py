"""Code that is copied into migrated repositories. The tool reads it and never imports it."""
