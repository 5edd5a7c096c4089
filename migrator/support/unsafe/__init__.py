"""All use of ctypes and reference counts, each behind a check of the build."""
