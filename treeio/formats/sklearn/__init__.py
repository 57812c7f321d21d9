"""scikit-learn's fitted trees, forests and gradient boosting. Nothing here imports scikit-learn."""
