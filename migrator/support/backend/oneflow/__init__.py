"""OneFlow's side of the back-end interface."""
