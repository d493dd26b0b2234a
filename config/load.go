package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a config and each file that it names.
const maxFileSize = 4 << 20

var errTooLarge = errors.New("it is larger than 4 MiB")

// Options say how ${NAME} and ${file:PATH} are expanded.
type Options struct {
	// AllowUnset leaves unset names and unreadable files as typed, for commands
	// that send nothing.
	AllowUnset bool
	// Needed lists the keys, such as "redis" or "ledger.checkpoints", under which AllowUnset does not apply.
	Needed []string
	// LookupEnv defaults to os.LookupEnv.
	LookupEnv func(string) (string, bool)
}

// Load reads and parses the file at path.
func Load(path string, opts Options) (*Config, Problems) {
	data, err := readFile(path)
	if err != nil {
		return nil, Problems{{Position{File: path}, "cannot read the config: " + err.Error()}}
	}
	return Parse(path, data, opts)
}

// Parse reads a config from data. The path is for messages and relative paths,
// and need not exist. Beside problems it returns as much of the Config as could
// be read, which is nil only for unreadable YAML.
func Parse(path string, data []byte, opts Options) (*Config, Problems) {
	d := newDecoder(path, opts)
	root := d.readYAML(data)
	if root == nil {
		return nil, d.problems.Sorted()
	}
	d.config.Path = path
	return d.run(root)
}

// ForUpstream returns the default config for one service: an upstream named
// "default" at the prefix "/".
func ForUpstream(rawURL string) (*Config, Problems) {
	upstream := mapping(0, pair{key: "url", value: literal(0, rawURL)}, pair{key: "prefix", value: literal(0, "/")})
	root := mapping(0, pair{key: "upstreams", value: mapping(0, pair{key: "default", value: upstream})})
	return newDecoder("--upstream", Options{}).run(root)
}

func (d *decoder) run(root *node) (*Config, Problems) {
	for _, path := range d.opts.Needed {
		n := root
		for key := range strings.SplitSeq(path, ".") {
			n = n.get(key)
		}
		n.markNeeded()
	}
	d.value(reflect.ValueOf(d.config).Elem(), root, field{key: "the config"})
	for _, check := range d.deferred {
		check()
	}
	return d.config, d.problems.Sorted()
}

type fileRead struct {
	data []byte
	err  error
}

// readFile reads a file that the config names, once.
func (d *decoder) readFile(path string) ([]byte, error) {
	read, ok := d.files[path]
	if !ok {
		read.data, read.err = readFile(path)
		d.files[path] = read
	}
	return read.data, read.err
}

// readFile returns a file as UTF-8. Its errors leave out the path.
func readFile(path string) ([]byte, error) {
	data, err := readBounded(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if err != nil {
		return nil, err
	}
	return toUTF8(data)
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

func toUTF8(data []byte) ([]byte, error) {
	if len(data) > maxFileSize {
		return nil, errTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
