"""Find the files of a repository, migrate each kind, and write them safely."""
