"""glTF 2.0 and VRM: the file, its tree of nodes, and its animations."""
