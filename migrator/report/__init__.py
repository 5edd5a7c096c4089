"""Show a migration: terminal, patch, JSON, SARIF and HTML."""
