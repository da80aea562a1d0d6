"""The card in each model's folder: a `README.md` in Hugging Face's form, with which it can be handed on."""
