# Ferro with Java, Python, one Spark release and its start-up cache. See docs/install.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags grpcnotrace,urfave_cli_no_docs -ldflags='-s -w' -o /ferro ./cmd/ferro

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless python3 python3-pip procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ferro
COPY --from=build /ferro /usr/local/bin/ferro
USER 1000
WORKDIR /home/ferro
ENV HOME=/home/ferro LANG=C.UTF-8

ARG SPARK_VERSION=4.1.2
RUN PIP_NO_CACHE_DIR=1 ferro warm --spark-version "$SPARK_VERSION"
ENV SPARK_HOME=/home/ferro/.cache/ferro/spark/$SPARK_VERSION

EXPOSE 7077 6066 8080 8081
# Jobs cannot outlive a container, so a worker ends them and tells its master.
STOPSIGNAL SIGINT
ENTRYPOINT ["tini", "--", "ferro"]
CMD ["up"]
