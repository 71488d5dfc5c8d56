from .run_log import RunLog as Watch

__all__ = ["Watch"]
