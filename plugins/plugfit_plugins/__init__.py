"""The built-in plugins. They use only what `plugfit` exports, like anyone else's."""
