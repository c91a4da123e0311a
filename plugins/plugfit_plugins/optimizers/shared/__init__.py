"""Parts that several optimizers use, and no other kind of plugin. None of them is a plugin."""
