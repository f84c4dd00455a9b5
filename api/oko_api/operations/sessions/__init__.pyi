from . import adoption, catalogue, exclusions, products
