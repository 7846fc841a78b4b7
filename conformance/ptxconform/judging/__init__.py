"""From what a target wrote to one form's verdict."""
