"""The library calls that can be recorded, with one module for each call or small family.

To add one, write a module that uses `declare`, and import it here.
"""

from . import arrays as arrays
from . import choices as choices
from . import complex_parts as complex_parts
from . import diff as diff
from . import faddeeva as faddeeva
from . import interp as interp
from . import joining as joining
from . import polyval as polyval
from . import products as products
from . import rearranging as rearranging
from . import reductions as reductions
from . import sinc as sinc
from . import trapezoid as trapezoid
from . import ufunc_methods as ufunc_methods
