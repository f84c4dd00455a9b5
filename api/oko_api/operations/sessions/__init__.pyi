from . import adoption, catalogue, products
