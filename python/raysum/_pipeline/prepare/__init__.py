"""The stage that makes sound line integrals of the stored images. `steps.py` lists what is done to them."""
