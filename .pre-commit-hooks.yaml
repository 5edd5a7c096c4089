- id: migrate-check
  name: migrate --check
  description: Fail if the repository has PyTorch code that is not migrated.
  entry: migrate . --check
  language: python
  # What a name means depends on other files, so the whole repository is read.
  pass_filenames: false
  always_run: true
