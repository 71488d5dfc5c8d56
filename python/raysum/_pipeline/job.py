from .file_run import FileRun as Job
from .file_run import grid_text, scan_text, sizes_text

__all__ = ["Job", "grid_text", "scan_text", "sizes_text"]
