"""Every input of a form, or a large sample, compared by digest."""
