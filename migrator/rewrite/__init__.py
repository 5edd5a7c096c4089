"""Apply the rule table to source text."""
