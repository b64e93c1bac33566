"""Turn a run's statistics into what people read: sentences, tables, figures and the page."""
