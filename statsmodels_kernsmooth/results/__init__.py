"""Results classes. They read users' input, delegate, and put labels on what comes back."""
