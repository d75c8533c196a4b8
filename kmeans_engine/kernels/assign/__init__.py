"""Finding the nearest centroid of dense rows in low precision, under proven error bounds."""
