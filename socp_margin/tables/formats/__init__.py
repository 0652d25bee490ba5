"""A reader for each format. ``base`` says what they offer, and ``readers`` chooses among them."""
