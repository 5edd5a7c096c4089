"""Every change to a class or module of the target. Each is installed by name, and none by an import."""
