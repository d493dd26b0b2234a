package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestArchivesHoldTheProgramAndMatchTheirSums(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range documents {
		if err := os.WriteFile(name, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Compiling takes minutes; what is tested here is the packing.
	named := func(version, goos, goarch string) ([]byte, error) { return []byte(version + goos + goarch), nil }
	if err := release("v1", []string{"linux/amd64", "windows/arm64"}, "dist", named); err != nil {
		t.Fatal(err)
	}
	const linux, windows = "toolgate_v1_linux_amd64", "toolgate_v1_windows_arm64"
	tarred, zippedUp := must(os.ReadFile("dist/"+linux+".tar.gz")), must(os.ReadFile("dist/"+windows+".zip"))

	want := fmt.Sprintf("%x  %s.tar.gz\n%x  %s.zip\n", sha256.Sum256(tarred), linux, sha256.Sum256(zippedUp), windows)
	if got := string(must(os.ReadFile("dist/SHA256SUMS"))); got != want {
		t.Errorf("the sums are\n%swant\n%s", got, want)
	}
	entries := tar.NewReader(must(gzip.NewReader(bytes.NewReader(tarred))))
	if first := must(entries.Next()); first.Name != linux+"/gateway" || first.Mode != 0o755 || string(must(io.ReadAll(entries))) != "v1linuxamd64" {
		t.Errorf("the tarball starts with %+v", first)
	}
	unzipped := must(zip.NewReader(bytes.NewReader(zippedUp), int64(len(zippedUp))))
	for name, want := range map[string]string{"gateway.exe": "v1windowsarm64", "LICENSE": "LICENSE"} {
		if got := string(must(fs.ReadFile(unzipped, windows+"/"+name))); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if release("v1", []string{"linux"}, "dist", named) == nil {
		t.Error("a target with no architecture was accepted")
	}
}
