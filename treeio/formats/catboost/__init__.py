"""CatBoost models, as JSON and as live objects."""
