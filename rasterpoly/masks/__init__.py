"""Masks from segmentation models, and the formats that hold them. The public names are here:

- instances.py: `instances`
- to_frame.py and from_frame.py: `read_annotations` and `write_annotations`
- annotate.py: `annotate`
"""
