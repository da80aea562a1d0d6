"""Files of slides: which make up a slide, and a reader for each format. Planning imports only `files`."""
