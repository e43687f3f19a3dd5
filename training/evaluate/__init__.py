"""Measures Whorl's scores on a folder of real traffic. docs/evaluation.md describes the files."""
