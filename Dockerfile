FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH VERSION=v0.0.0-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY api api
COPY cmd cmd
COPY controllers controllers
COPY dispatcher dispatcher
COPY hack hack
COPY internal internal
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -ldflags "-s -w -X github.com/entrega-dev/entrega/internal/version.Version=$VERSION" -o entrega ./cmd/entrega
RUN CGO_ENABLED=0 go run ./hack/image -unpack root entrega

FROM scratch
COPY --from=build /src/root /
USER 65532:65532
ENTRYPOINT ["/entrega"]
