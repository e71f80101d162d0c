"""A reader for each library's trees."""
