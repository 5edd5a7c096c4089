"""Code that is copied into migrated repositories. Of it, the tool imports only the checkpoint reader."""
