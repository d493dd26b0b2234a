// Release builds static archives of the gateway, and their checksums. Run it
// from the repository's root:
//
//	go run ./internal/dev/release -version v1.0.0
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

// documents go into each archive, beside the program.
var documents = []string{"LICENSE", "README.md"}

// A version becomes part of file names and of the linker's flags.
var versionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.+_-]*$`)

func main() {
	version := flag.String("version", "", "the `version` to stamp, such as v1.0.0")
	targets := flag.String("targets", allTargets, "the `platforms` to build for")
	out := flag.String("out", "dist", "the `folder` to write to")
	flag.Parse()
	log.SetFlags(0)
	if !versionPattern.MatchString(*version) {
		log.Fatal("give -version, as in -version v1.0.0")
	}
	if err := release(*version, strings.Split(*targets, ","), *out, compile); err != nil {
		log.Fatal(err)
	}
}

// compiler returns the program for a platform.
type compiler func(version, goos, goarch string) ([]byte, error)

func release(version string, targets []string, out string, compile compiler) error {
	var shared []file
	for _, name := range documents {
		content, err := os.ReadFile(name)
		if err != nil {
			return fmt.Errorf("%w; run this from the repository's root", err)
		}
		shared = append(shared, file{name: name, mode: 0o644, content: content})
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		goos, goarch, _ := strings.Cut(strings.TrimSpace(target), "/")
		if goos == "" || goarch == "" {
			return fmt.Errorf("the target %q is not a platform; write it as in linux/amd64", target)
		}
		program, err := compile(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", target, err)
		}
		pack, extension, executable := tarball, ".tar.gz", "gateway"
		if goos == "windows" {
			pack, extension, executable = zipped, ".zip", "gateway.exe"
		}
		folder := fmt.Sprintf("toolgate_%s_%s_%s", version, goos, goarch)
		archive, err := pack(folder, append([]file{{name: executable, mode: 0o755, content: program}}, shared...))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, folder+extension), archive, 0o644); err != nil {
			return err
		}
		log.Print(filepath.Join(out, folder+extension))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), folder+extension)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func compile(version, goos, goarch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "toolgate-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "gateway")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", program, "./cmd/gateway")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}
