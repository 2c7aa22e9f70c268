"""The `content` operator. A method trims the page's tree, and what is left is written as Markdown or text."""
