"""Pretrained backbones, and the fast passes over them."""
