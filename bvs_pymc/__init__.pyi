from .datasets import load_data as load_data
