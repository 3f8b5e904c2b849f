"""Offline HTML pages, for verdicts and for studies. No claim on a page rests on the numbers that it draws."""
