"""Parts that algorithms share, public to plugin authors."""
