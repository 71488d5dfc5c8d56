"""The stage that makes sound line integrals of them."""
