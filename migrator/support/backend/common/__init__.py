"""What both back ends build on."""
