"""The library calls that can be recorded: a folder for each library, and a module for each call.

Each folder is a plugin, with an entry point `operations.<library>`, and is imported once the user
has imported that library. To add a call, write a module that uses `declare`, and import it in its
folder's `__init__.py`.
"""

from . import faddeeva as faddeeva
