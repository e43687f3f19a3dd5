"""Trains and measures the model that rates requests for attacks."""
