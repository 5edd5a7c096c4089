"""Work on several devices and processes."""
