package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
)

// A type takes part in its own decoding through these interfaces.
type (
	// custom reads itself from a node that is neither broken nor null, and
	// reports whether it is now usable.
	custom interface {
		decode(d *decoder, n *node, f field) bool
	}
	// preparer runs before a struct's keys are read. It may fill in what is
	// inherited, and returns the mapping to read.
	preparer interface {
		prepare(d *decoder, n *node) *node
	}
	// checker runs after a struct's keys are read and its defaults filled in.
	checker interface {
		check(d *decoder, n *node)
	}
	// enum is written as one of a few words.
	enum interface{ choices() []string }
)

// decoder fills a Config from nodes, by its struct tags, and collects problems.
type decoder struct {
	path     string
	opts     Options
	config   *Config
	problems Problems
	// tool is the tool being read.
	tool *Tool
	// files holds each file read so far, so that all its uses agree.
	files map[string]fileRead
	// expanded counts the bytes that references have yielded.
	expanded int
	// deferred holds checks that need the whole config.
	deferred []func()
	// tokens names the holder of each bearer token.
	tokens map[string]string
	// sockets holds each listening address.
	sockets []socket
	// routes names the upstream at each route.
	routes map[route]string
}

func newDecoder(path string, opts Options) *decoder {
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	return &decoder{
		path: path, opts: opts, config: &Config{},
		files: map[string]fileRead{}, tokens: map[string]string{}, routes: map[route]string{},
	}
}

func (d *decoder) pos(line int) Position { return Position{File: d.path, Line: line} }

func (d *decoder) addf(line int, format string, args ...any) {
	d.problems.Addf(d.pos(line), format, args...)
}

// rejectf reports a problem with n, unless it has one already.
func (d *decoder) rejectf(n *node, format string, args ...any) {
	if !n.broken {
		d.addf(n.line, format, args...)
	}
}

func (d *decoder) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.path), path)
}

var shapeAdvice = [...]string{
	ScalarShape: "a single value; put it in quotes if it starts with [ or {",
	ListShape:   "a list, as in [a, b]",
	ObjectShape: `a mapping: indented "key: value" lines, or {key: value}`,
}

// expect reports whether n has the shape, and complains if not.
func (d *decoder) expect(n *node, shape Shape, key string) bool {
	if n.shape != shape {
		d.rejectf(n, "%s must be %s", key, shapeAdvice[shape])
	}
	return n.shape == shape && !n.broken
}

// given reports whether n has a value, and complains if not.
func (d *decoder) given(n *node, key string) bool {
	if n.isNull() {
		d.rejectf(n, `%s has no value; give it one or remove it, and quote a value that starts with "#"`, key)
	}
	return !n.broken && !n.isNull()
}

// value reads n into v, and reports whether v is now usable.
func (d *decoder) value(v reflect.Value, n *node, f field) bool {
	if v.Kind() == reflect.Pointer {
		target := reflect.New(v.Type().Elem())
		ok := d.value(target.Elem(), n, f)
		if ok {
			v.Set(target)
		}
		return ok
	}
	if !d.given(n, f.key) {
		return false
	}
	if c, ok := v.Addr().Interface().(custom); ok {
		return c.decode(d, n, f)
	}
	switch v.Kind() {
	case reflect.Struct:
		return d.section(v, n, f.key)
	case reflect.Map:
		return d.entries(v, n, f)
	case reflect.Slice:
		return d.list(v, n, f)
	default:
		return d.scalar(v, n, f)
	}
}

// into reads n into what target points to.
func (d *decoder) into(target any, n *node, key string) bool {
	return d.value(reflect.ValueOf(target).Elem(), n, field{key: key})
}

// section reads a struct's keys in the order of its fields.
func (d *decoder) section(v reflect.Value, n *node, name string) bool {
	setField(v, "Pos", d.pos(n.line))
	if p, ok := v.Addr().Interface().(preparer); ok {
		n = p.prepare(d, n)
	}
	if !d.expect(n, ObjectShape, name) {
		return false
	}
	fields := fieldsOf(v.Type())
	n = d.knownKeys(n, keysOf(fields), name)
	for _, f := range fields {
		target := v.FieldByIndex(f.index)
		p, present := n.find(f.key)
		if present && d.value(target, p.value.at(p.line), f) {
			continue
		}
		switch {
		case f.is(optRequired) && !present:
			d.addf(n.line, "%s needs the key %q", name, f.key)
		case f.fallback != "" && target.IsZero():
			d.value(target, literal(n.line, f.fallback), f)
		case isSection(target) && target.IsZero():
			d.section(target, mapping(n.line), f.key)
		}
	}
	if c, ok := v.Addr().Interface().(checker); ok {
		c.check(d, n)
	}
	return true
}

// at returns a copy of a mapping with the line of its key, so that its problems are
// reported there and not at its first entry. Other nodes stay as they are.
func (n *node) at(line int) *node {
	if n.shape != ObjectShape {
		return n
	}
	moved := *n
	moved.line = line
	return &moved
}

// setField sets a struct's field, if it has one of that name.
func setField[T any](v reflect.Value, name string, value T) {
	if target := v.FieldByName(name); target.IsValid() {
		target.Set(reflect.ValueOf(value))
	}
}

func isSection(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && len(fieldsOf(v.Type())) > 0
}

// knownKeys reports unknown keys. A misspelt key then stands in, broken, for
// the key it is nearest to, so that one typo makes one problem.
func (d *decoder) knownKeys(n *node, keys []string, name string) *node {
	known := n.without(func(key string) bool { return !slices.Contains(keys, key) })
	for _, p := range n.pairs {
		if slices.Contains(keys, p.key) {
			continue
		}
		d.addf(p.line, "unknown key %q in %s%s", p.key, name, remedy(p.key, keys))
		if meant := nearest(p.key, keys); meant != "" && !known.has(meant) {
			known.pairs = append(known.pairs, pair{key: meant, line: p.line, value: &node{line: p.line, broken: true}})
		}
	}
	return known
}

// foreignKeys returns the keys of n whose `for` tag in T does not list variant,
// which is a protocol or a kind of rule: dialect in a url rule, for example.
func foreignKeys[T any](n *node, variant string) []pair {
	var foreign []pair
	for _, f := range fieldsOf(reflect.TypeFor[T]()) {
		if p, ok := n.find(f.key); ok && !p.value.broken && !f.belongsTo(variant) {
			foreign = append(foreign, p)
		}
	}
	return foreign
}
