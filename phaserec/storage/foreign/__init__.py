"""Other tools' states and circuits. Files are read as plain data, and never unpickled."""
