"""A hundred faults in direct and migrated ports, which `migrate verify` should catch."""
