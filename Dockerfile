# docker build -t statewalk .
# docker run --rm -it -v "$PWD:/src" statewalk statewalk build -- make

FROM rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends dpkg-dev
WORKDIR /statewalk
COPY . .
# The image has no history to take a maintainer from.
RUN DEBEMAIL=root@localhost scripts/package --out /packages

FROM debian:bookworm-slim
COPY --from=build /packages /packages
RUN apt-get update \
    && apt-get install -y --no-install-recommends /packages/statewalk_*.deb make \
    && rm -rf /packages /var/lib/apt/lists/*
WORKDIR /src
CMD ["bash"]
