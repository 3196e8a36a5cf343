from .callbacks.elections import ProfileElections as ProfileElections
from .callbacks.elections import TopicElections as TopicElections
from .callbacks.group_probe import GroupProbe as GroupProbe
from .callbacks.held_out_keywords import HeldOutKeywords as HeldOutKeywords
from .callbacks.retrieval_metrics import RetrievalMetrics as RetrievalMetrics
from .callbacks.run_folder import RunFolder as RunFolder
