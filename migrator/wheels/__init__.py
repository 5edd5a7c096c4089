"""`migrate wheel`: installed libraries, migrated and packed so that pip can install them."""
