"""XGBoost models: JSON, UBJSON and memory snapshots."""
