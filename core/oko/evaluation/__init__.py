"""Measuring a judge against labelled cases."""
