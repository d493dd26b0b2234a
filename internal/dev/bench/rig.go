package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/template"
)

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

// rig holds a run's scratch folder and everything started in it.
type rig struct {
	options
	ctx      context.Context
	dir      string
	servers  []*server
	services []*service
	// cleanups are run once the servers have stopped.
	cleanups []func()
}

// addresses fill in a server's config.
type addresses struct {
	Listen, Upstream, Memory string
	// Store is the line of a gateway's config that names its database. SQLite needs none.
	Store string
}

func newRig(ctx context.Context, opts options) (_ *rig, err error) {
	r := &rig{options: opts, ctx: ctx}
	if r.dir, err = os.MkdirTemp("", "toolgate-bench"); err != nil {
		return nil, err
	}
	if err = errors.Join(checkOnDisk(r.dir), render(r.dir, "load.lua", addresses{})); err == nil && r.binary == "" {
		r.binary = filepath.Join(r.dir, "gateway")
		err = r.build(r.binary)
	}
	if err == nil {
		r.binary, err = filepath.Abs(r.binary)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *rig) build(binary string, flags ...string) error {
	build := exec.CommandContext(r.ctx, "go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"./cmd/gateway"})...)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return build.Run()
}

func checkOnDisk(dir string) error {
	kind, err := exec.Command("stat", "--file-system", "--format=%T", dir).Output()
	if bytes.HasPrefix(kind, []byte("tmpfs")) {
		return fmt.Errorf("%s is in memory, where a sync costs nothing; set TMPDIR to a folder on a disk", dir)
	}
	return err
}

func (r *rig) close() {
	for i := len(r.servers) - 1; i >= 0; i-- {
		r.servers[i].stop()
	}
	for _, s := range r.services {
		s.Close()
	}
	for _, cleanup := range r.cleanups {
		cleanup()
	}
	os.RemoveAll(r.dir)
}

func render(dir, name string, at addresses) error {
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, name, at); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600)
}

// newServer gives a server a folder and a free loopback address.
func (r *rig) newServer(name string) (*server, error) {
	dir, err := os.MkdirTemp(r.dir, "server")
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{name: name, dir: dir, address: free.Addr().String()}
	r.servers = append(r.servers, s)
	return s, free.Close()
}

// proxy starts a proxy in front of a service of its own, so that each one's
// requests are counted apart. Its command runs in the folder of its config.
func (r *rig) proxy(name, configFile string, db *database, command ...string) (*server, error) {
	s, err := r.newServer(name)
	if err != nil {
		return nil, err
	}
	s.command, s.config, s.database, s.service = command, configFile, db, newService()
	r.services = append(r.services, s.service)
	at := addresses{Listen: s.address, Upstream: s.service.Listener.Addr().String(), Memory: fmt.Sprintf("%dMiB", r.memory)}
	if db != nil {
		at.Store = db.setting
	}
	if err := render(s.dir, configFile, at); err != nil {
		return nil, err
	}
	return s, s.start()
}

func (r *rig) caddy() (*server, error) {
	return r.proxy("Caddy", "Caddyfile", nil, "caddy", "run")
}

func (r *rig) nginx() (*server, error) {
	return r.proxy("nginx", "nginx.conf", nil, "nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
}

func (r *rig) gateway() (*server, error) {
	return r.proxy("Toolgate", "gateway.yaml", nil, r.binary, "serve")
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
