"""Pictures. Each function returns a matplotlib `Figure`; matplotlib loads only when one is drawn."""
