"""How annotations stand in a GeoDataFrame."""

# The frame's attribute for all that belongs to no row. It is JSON, since pandas copies attributes
# deeply at every step, and text takes no time to copy.
ABOUT = "annotations"
COUNTED_OFF = "ids_are_counted_off"  # a member of it, for a file that has no ids of its own
NEEDED = ("image", "width", "height", "category")
OWN_COLUMNS = (*NEEDED, "geometry", "pixels")
RENAMED = "annotation_"  # goes before a field that has the name of one of those
