"""How a policy, a rule or a metric is named, registered and written as text."""
