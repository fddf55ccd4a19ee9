"""The pages that send items to a language model."""
