"""Decides what to build and how. This code only computes: it downloads nothing and changes nothing."""
