"""Who a request acts for, and what it may reach."""
