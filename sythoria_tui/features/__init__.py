"""One folder for each feature, with its plug-in, tools and commands."""
