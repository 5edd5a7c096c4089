"""Thin helpers on the target's own classes and functions. They need no patch, and no other support code.

A public name that the general support code has too is a drop-in for it: a port gets the thin definition
unless something in it needs the general one.
"""
