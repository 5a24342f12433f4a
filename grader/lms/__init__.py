"""Files that come from and go to a learning management system."""
