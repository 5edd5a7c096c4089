"""Libraries of many kinds and ages, migrated with no hand edit and verified class by class."""
