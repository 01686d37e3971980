"""Writes benchmark cases and measures engines on them."""
