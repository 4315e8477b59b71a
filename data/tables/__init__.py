"""Rows and columns to conversations."""
