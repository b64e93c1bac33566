"""The Django project of the site. It runs in a process of its own, and knows nothing of the tasks."""
