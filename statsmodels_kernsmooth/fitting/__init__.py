"""From a checked dataset to estimators: choose the bandwidths, then assemble the parts."""
