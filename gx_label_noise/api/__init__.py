"""The functions that the package exports, which join the layers below."""
