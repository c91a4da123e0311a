"""The named checks of the verdict. Each looks for one way in which a minimum can mislead."""
