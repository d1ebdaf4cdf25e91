"""Decides what to build and how. Decisions are pure functions of the request, the facts and the recipe."""
