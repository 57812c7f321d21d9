"""Tables in, explanations out: SHAP values, reasons and partial dependence."""
