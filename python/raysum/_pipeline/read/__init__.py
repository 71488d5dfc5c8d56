"""The stage that opens a scan."""
