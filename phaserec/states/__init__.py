"""Matrix product states and labelled ensembles."""
