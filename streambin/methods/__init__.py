"""The methods, which turn a feature's centroids into cut points, and the protocol for writing another."""

from streambin.core.method import Centroids, Method
from streambin.methods.caim import CAIM
from streambin.methods.camna import CAMNA, FineCAMNA
from streambin.methods.camna_classic import ClassicCAMNA
from streambin.methods.chimerge import ChiMerge
from streambin.methods.entropy import Entropy
from streambin.methods.kmeans import KMeans
from streambin.methods.mdlp import MDLP
from streambin.methods.quantile import EqualFrequency
from streambin.methods.uniform import EqualWidth
from streambin.methods.variance import Variance

__all__ = [
    "BY_NAME",
    "CAIM",
    "CAMNA",
    "MDLP",
    "Centroids",
    "ChiMerge",
    "ClassicCAMNA",
    "Entropy",
    "EqualFrequency",
    "EqualWidth",
    "FineCAMNA",
    "KMeans",
    "Method",
    "Variance",
]

BY_NAME: dict[str, type[Method]] = {
    "uniform": EqualWidth,
    "quantile": EqualFrequency,
    "kmeans": KMeans,
    "camna": CAMNA,
    "camna-classic": ClassicCAMNA,
    "chimerge": ChiMerge,
    "entropy": Entropy,
    "mdlp": MDLP,
    "caim": CAIM,
    "camna-fine": FineCAMNA,
    "variance": Variance,
}
"""Every built-in method. Snapshots and the command know a method by its name here."""
