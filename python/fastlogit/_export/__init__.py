"""Models outside the process that fitted them."""
