"""A model of a fleet, against which the collection's real steps run in simulated time."""
