"""Training an autoencoder on unrated video."""
