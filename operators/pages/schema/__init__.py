"""The schema.org items of a page, as flat rows. All of this runs in the workers."""
