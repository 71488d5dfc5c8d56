"""The stage that makes slices of the line integrals."""
