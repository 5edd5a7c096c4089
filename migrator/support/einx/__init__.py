"""The operations of einx, which has no back end for either target."""
