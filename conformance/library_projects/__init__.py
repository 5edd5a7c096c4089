"""Small projects on the common libraries, run from wheels in an environment without PyTorch."""
