"""Parses Stan text into a typed syntax tree, and derives from it the program that is compiled."""
