# The relay, alone in its image. From the repository's root:
#
#   docker build -f packaging/Dockerfile --build-arg VERSION=v1.2.3 -t tarn .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -buildvcs=false \
		-ldflags="-s -w -X github.com/tarnmem/tarn/adapters/cli.release=$VERSION" -o /image/usr/bin/tarn ./cmd/tarn \
	&& install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
	&& echo 'tarn:x:65532:65532::/var/lib/tarn:/nonexistent' >/image/etc/passwd \
	&& install -d -m 1777 /image/tmp \
	&& install -d -m 755 /image/var/lib \
	&& install -d -m 700 /state/tarn

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state/ /var/lib/
USER 65532:65532
ENV TARN_HOME=/var/lib/tarn
WORKDIR /var/lib/tarn
VOLUME /var/lib/tarn
EXPOSE 7420
ENTRYPOINT ["/usr/bin/tarn"]
CMD ["serve", "remote", "--listen", "0.0.0.0:7420"]
