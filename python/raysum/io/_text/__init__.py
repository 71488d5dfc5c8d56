"""Parsers of the text files that lie beside scans."""
