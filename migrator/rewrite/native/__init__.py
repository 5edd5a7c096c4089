"""Spell sites in the target's own API, as far as facts about the project and from a run allow."""
