FROM python:3.12-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -rf /src
ENV HOME=/tmp OKO_HOME=/tmp/oko
USER 65534
ENTRYPOINT ["oko"]
CMD ["workers", "run"]
