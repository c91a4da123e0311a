"""What the plots share. matplotlib is imported only when something is drawn."""
