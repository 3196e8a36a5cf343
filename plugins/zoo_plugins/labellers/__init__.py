"""Labellers: what a model is trained to predict."""
