from support.shop import shop

__all__ = ["shop"]
