"""How a policy or a rule is named, registered and written as text."""
