"""Compares fine-tuning with Hugging Face's Trainer."""
