"""`min_width`: a vote among the pixels round each, before they are traced. Start at `vote.py`."""
