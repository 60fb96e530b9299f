"""What Python programs call, and the commands with them."""
