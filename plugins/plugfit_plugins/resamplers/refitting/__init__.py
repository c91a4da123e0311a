"""What `bootstrap`, `jackknife` and `simulate` share: they fit altered data again."""
