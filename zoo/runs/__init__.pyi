from .caches import cached_folder as cached_folder
from .folder import read_run as read_run
