"""Libraries that are migrated together with their own tests."""
