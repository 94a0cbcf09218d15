FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /poolwarden \
    -ldflags "-s -w -X github.com/poolwarden/poolwarden/internal/version.release=$VERSION" ./cmd/poolwarden

# The program talks only to the API server, whose CA its service account supplies, and writes no file.
FROM scratch
COPY --from=build /poolwarden /poolwarden
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/poolwarden"]
