from . import adoption, catalogue, exclusions, periods, products
