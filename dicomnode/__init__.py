"""A DICOM node that measures bone loss on intraoral radiographs."""

__version__ = "0.3.0"
