"""The WIM algebra: its operators, language and catalog."""
