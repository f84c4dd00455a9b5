from . import adoption, catalogue, exclusions, periods, products, search, workplace
