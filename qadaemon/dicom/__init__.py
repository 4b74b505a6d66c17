"""DICOM datasets to and from our types. No other package reads tags."""
