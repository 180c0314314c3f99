"""Version spaces: the models that are still plausible, given the labels so far.

Pass one as a learner's ``version_space``. To write your own, subclass :class:`VersionSpace`.
"""

from skactive.version_spaces._base import Margins, VersionSpace
from skactive.version_spaces._linear import LinearSpace
from skactive.version_spaces._resampled import BootstrapSpace, EnsembleSpace

__all__ = ["BootstrapSpace", "EnsembleSpace", "LinearSpace", "Margins", "VersionSpace"]
