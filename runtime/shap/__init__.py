"""Exact SHAP values of a matrix of rows: path-dependent, pairwise and interventional."""
