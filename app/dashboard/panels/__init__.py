"""The parts of the sidebar and of a page that several pages draw."""
