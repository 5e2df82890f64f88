"""HDF5 files and other tools' formats."""
