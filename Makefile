.PHONY: build test lint bench release

VERSION ?= $(shell git describe --tags --always --dirty)

build:
	CGO_ENABLED=0 go build -o gateway ./cmd/gateway

test:
	go test ./...

lint:
	golangci-lint run ./...

bench:
	go run ./internal/dev/bench

release:
	go run ./internal/dev/release -version "$(VERSION)"
