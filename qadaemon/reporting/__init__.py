"""Figures, tables and PDFs."""
